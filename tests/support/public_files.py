"""Tables of sample files kept beside the project, as test parameters. They are optional."""

import csv

import pytest

from support.programs import SOURCE

CORPUS = SOURCE.parent / "shared/corpus"
CASES = SOURCE.parent / "shared/cases"


def _rows(table):
    if not table.parent.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"{table.parent} is absent"))]
    with table.open(newline="") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert rows, f"{table} lists nothing"
    return [pytest.param(row, id=row["file"]) for row in rows]


each_corpus_file = pytest.mark.parametrize("row", _rows(CORPUS / "MANIFEST.tsv"))
each_case = pytest.mark.parametrize("row", _rows(CASES / "EXPECTED.tsv"))
