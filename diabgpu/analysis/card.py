"""The topics of the model card, and the authors' file that fills in what no run can know."""

from dataclasses import dataclass
from pathlib import Path

from diabgpu.errors import InputError
from diabgpu.recipe import read_toml


@dataclass(frozen=True)
class Topic:
    """One topic of TRIPOD+AI (Collins et al., BMJ 2024), under its item number."""

    item: str
    key: str
    wanted: str = ""
    """What only the authors can add; empty if the run says it all."""

    @property
    def title(self) -> str:
        return self.key.replace("_", " ").capitalize()


SECTIONS = {
    "Title and introduction": (
        Topic("1", "title", "a title that names the population and the outcome"),
        Topic("2", "abstract", "a summary of the study"),
        Topic("3", "background", "the clinical need, intended users and known inequalities"),
        Topic("4", "objectives", "what the study set out to do"),
    ),
    "Methods": (
        Topic("5", "data", "where the records come from, and their dates"),
        Topic("6", "participants", "the setting, who was eligible, and any treatments"),
        Topic("7", "data_preparation", "what was done to the records before this table"),
        Topic("8", "outcome", "how and when the outcome was established"),
        Topic("9", "predictors", "how and when each predictor was measured"),
        Topic("10", "sample_size", "why this many patients are enough"),
        Topic("11", "missing_data"),
        Topic("12", "analytical_methods"),
        Topic("13", "class_imbalance"),
        Topic("14", "fairness", "which groups matter here, and what was done for them"),
        Topic("15", "model_output"),
        Topic("16", "training_versus_evaluation", "how the two sets of patients differ"),
        Topic("17", "ethical_approval", "the approving body, and consent or its waiver"),
    ),
    "Open science and involvement": (
        Topic("18a", "funding", "the funders and their role"),
        Topic("18b", "conflicts_of_interest", "each author's interests"),
        Topic("18c", "protocol", "where the protocol is, if there is one"),
        Topic("18d", "registration", "the register and number, if any"),
        Topic("18e", "data_sharing", "how the data can be obtained"),
        Topic("18f", "code_sharing", "where the recipe and any other code are"),
        Topic("19", "patient_involvement", "how patients and the public took part"),
    ),
    "Results": (
        Topic("20", "participant_flow"),
        Topic("21", "model_development"),
        Topic("22", "model_specification"),
        Topic("23", "model_performance"),
        Topic("24", "model_updating"),
    ),
    "Discussion": (
        Topic("25", "interpretation", "what the results mean, beside earlier studies"),
        Topic("26", "limitations", "what could bias the results or limit their reach"),
        Topic("27", "usability", "who would use the model, how, and what comes next"),
    ),
}


def read_card(path: Path | None) -> dict[str, str]:
    """Return the authors' text for each topic in a TOML file of `topic = "text"` lines."""
    if path is None:
        return {}
    known = [topic.key for topics in SECTIONS.values() for topic in topics]
    card = read_toml(path)
    for key, text in card.items():
        if key not in known:
            raise InputError(f"{path}: there is no topic '{key}'. Choose from: {', '.join(known)}.")
        if not isinstance(text, str):
            raise InputError(f"{path}: '{key}' must be text in quotes, as in {key} = \"...\".")
    return {key: text.strip() for key, text in card.items()}
