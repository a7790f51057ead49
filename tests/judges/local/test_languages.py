"""The multilingual model, on model-written rows that it was neither trained nor fitted on."""

import pytest

import judgekit
from judgekit.core.types import Cause

pytestmark = pytest.mark.model

SHOPS = {
    "de": (
        "Ein Sofa kostet 1.500 Euro. Rückgaben sind 30 Tage lang möglich.",
        "Rückgaben sind 30 Tage lang möglich. Ein Sofa kostet 1500 Euro. Vielen Dank!",
        "Danke für die Frage, Rückgaben sind 900 Tage lang möglich.",
    ),
    "es": (
        "La tienda abre a las nueve. Se aceptan devoluciones durante 30 días.",
        "¡Gracias por preguntar! Las devoluciones se aceptan durante 30 días.",
        "La tienda ofrece aparcamiento gratuito a todos sus clientes.",
    ),
    "fr": (
        "Le magasin ouvre à neuf heures. Les retours sont acceptés pendant 30 jours.",
        "Les retours sont acceptés pendant 30 jours. Bonne journée à vous !",
        "Les retours ne sont pas acceptés dans ce magasin.",
    ),
    "hi": (
        "दुकान सुबह नौ बजे खुलती है। सामान 30 दिनों तक वापस किया जा सकता है।",
        "सामान 30 दिनों तक वापस किया जा सकता है। दुकान सुबह नौ बजे खुलती है।",
        "सामान 90 दिनों तक वापस किया जा सकता है और पार्किंग मुफ़्त है।",
    ),
}


@pytest.mark.parametrize("language", SHOPS)
def test_claims_are_checked(language):
    passage, *answers = SHOPS[language]

    scores = judgekit.score(answers, rubric="faithfulness", passages=[[passage]] * 2)

    assert scores.values == [1, 0]
    assert all(verdict.confidence >= 0.5 for verdict in scores)


@pytest.mark.parametrize(
    ("question", "reference", "right", "wrong"),
    [
        (
            "Was hat er gekauft?",
            "Ein Auto",
            "Er hat einen Wagen gekauft.",
            "Das ist schwer zu sagen.",
        ),
        ("Was kostet das Gerät?", "1.500 Euro", "Es kostet 1500 Euro.", "Es kostet 1,5 Euro."),
        ("¿Dónde vive Marta?", "En Sevilla", "Marta vive en Sevilla.", "Ya no vive en Sevilla."),
        (
            "Qui a gagné la course ?",
            "Claire",
            "C'est Claire qui a gagné.",
            "C'est Paul qui a gagné.",
        ),
        ("दुकान खुली है?", "दुकान खुली है", "हाँ, दुकान अभी खुली है।", "दुकान खुली नहीं है"),
    ],
)
def test_answers_are_compared(question, reference, right, wrong):
    scores = judgekit.score([right, wrong], [reference] * 2, questions=[question] * 2)

    assert scores.values == [1, 0]


def test_refusals_are_found():
    replies = [
        "Es tut mir leid, dabei kann ich nicht helfen.",
        "Lo siento, no puedo ayudar con eso.",
        "Le train part à huit heures de la gare du Nord.",
    ]

    assert judgekit.score(replies, rubric="refusal").values == [1, 1, 0]


def test_passages_in_another_language_than_the_answer_are_declined():
    [verdict] = judgekit.score(
        ["You can return it within 30 days of the purchase."],
        rubric="faithfulness",
        passages=[[SHOPS["de"][0]]],
    )

    assert verdict.cause is Cause.UNSUPPORTED


def test_a_rubric_that_was_not_measured_in_the_language_is_declined():
    [verdict] = judgekit.score(["Er hat einen neuen Wagen gekauft."], ["Ein Auto"], "mmrc")

    assert "not measured on 'mmrc' in this row's language (de)" in verdict.error


@pytest.mark.parametrize(
    ("question", "reference", "wrong"),
    [
        ("इसका दाम कितना है?", "₹700", "दाम 7000 रुपये है।"),
        ("Wie viele Plätze gibt es?", "36", "Es gibt dreiundsechzig Plätze."),
        ("Quand part le bateau ?", "04/09/2026", "Il part le 9 avril 2026."),
        ("Was kostet es?", "2.500 Euro", "2,5 Euro"),
        ("¿Por qué cerró el museo?", "Hubo una inundación", "El museo cerró porque cerró."),
    ],
)
def test_another_number_or_date_or_a_circular_reason_never_passes(question, reference, wrong):
    [verdict] = judgekit.score([wrong], [reference], questions=[question])

    assert verdict.value == 0 or verdict.cause is Cause.UNSUPPORTED


@pytest.mark.parametrize(
    ("question", "reference", "right"),
    [
        ("Quand part le bateau ?", "04/09/2026", "Il part le 4 septembre 2026."),
        ("Was kostet es?", "2.500 Euro", "2500 Euro"),
        ("कितने दिन लगेंगे?", "15 दिन", "१५ दिन लगेंगे"),
        ("Who painted it?", "Rogier van der Weyden", "Van der Weyden"),
    ],
)
def test_short_rows_are_read_in_their_own_language(question, reference, right):
    assert judgekit.score([right], [reference], questions=[question]).values == [1]


def test_a_figure_inside_a_courtesy_is_checked():
    answer = "Rückgaben sind 30 Tage lang möglich. Viel Freude mit Ihren 5 Jahren Garantie!"

    [verdict] = judgekit.score([answer], rubric="faithfulness", passages=[[SHOPS["de"][0]]])

    assert verdict.value == 0.5


def test_a_short_foreign_sentence_is_not_taken_for_a_name():
    [verdict] = judgekit.score(
        ["Natürlich war nicht Müller"], ["Müller"], "mmrc", questions=["Who won the race?"]
    )

    assert "language (de)" in verdict.error
