"""Transcripts in Word documents."""

import docx
import pytest
from reading_support import TALK, turns

from emocause.data.readers import read_corpus


def test_a_word_document_from_teams():
    document = docx.Document()
    for line in ("Flat-20250303_100000-Meeting Recording", "March 3, 2025, 10:00AM", "1h 2m 4s"):
        document.add_paragraph(line)
    document.add_paragraph("\nAna Roca started transcription")
    for number, (name, text) in enumerate(TALK):
        document.add_paragraph(f"\n{name}   0:0{number}\n" + text.replace("? ", "?\n"))
    document.add_paragraph("\nAna Roca stopped transcription")
    document.save("talk.docx")
    assert turns(read_corpus("talk.docx")) == [TALK]


@pytest.mark.parametrize("header", [[], [("Speaker", "Text")]])
def test_a_table_in_a_word_document(header):
    document = docx.Document()
    table = document.add_table(0, 2)
    for row in (*header, *TALK):
        for cell, text in zip(table.add_row().cells, row):
            cell.text = text
    document.save("talk.docx")
    assert turns(read_corpus("talk.docx")) == [TALK]


def test_tracked_changes_are_read_as_accepted():
    document = docx.Document()
    paragraph = document.add_paragraph("Ana: I ")._p
    for change, word in (("del", "found"), ("ins", "lost")):
        run = paragraph.add_r()
        run.text = word
        paragraph.append(docx.oxml.OxmlElement(f"w:{change}"))
        paragraph[-1].append(run)
    document.save("talk.docx")
    assert turns(read_corpus("talk.docx")) == [[("Ana", "I lost")]]


def test_words_styles_mark_titles_and_indents():
    interview, script = docx.Document(), docx.Document()
    for name, indent in (("Character", 2), ("Dialogue", 1)):
        script.styles.add_style(name, 1).paragraph_format.left_indent = docx.shared.Inches(indent)
    script.add_paragraph("INT. HALL - DAY")
    for name, text in TALK:
        interview.add_heading("Next topic")
        interview.add_paragraph(f"{name}: {text}")
        for line, style in ((name.upper(), "Character"), (text, "Dialogue"), ("and then a pause.", None)):
            script.add_paragraph(line, style)
    interview.save("interview.docx")
    script.save("script.docx")
    assert turns(read_corpus("interview.docx")) == [TALK]
    assert turns(read_corpus("script.docx")) == [[(name.upper(), text) for name, text in TALK]]
