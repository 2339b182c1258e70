"""From the user's file to the coded table, and its splits."""
