import pyarrow as pa
import pytest

from auditcli.core.errors import InputError


@pytest.mark.parametrize("label", ["Total", "TOTAL:", " Grand total", "Subtotal", "a Total", "Total (USD)"])
@pytest.mark.parametrize("after", [0, 60])
def test_a_total_is_never_silently_a_payee(read, small_batches, label, after):
    content = "agent,payment\n" + "a,1\n" * 50 + f"{label},50\n" + "a,1\n" * after
    with pytest.raises(InputError, match=r"line 52: .*--totals skip"):
        read(content)
    skipped = read(content, totals="skip")
    assert skipped["agent"] == ["a"] * (50 + after)
    assert skipped.notes == [f"Skipped 1 totals row of file0: '{label.strip()}' on line 52."]
    assert read(content, totals="keep")["agent"][50] == label.strip()


@pytest.mark.parametrize("label", ["Sum", "Gesamt", "Total 2026"])
def test_looser_labels_count_only_in_the_last_row(read, label):
    with pytest.raises(InputError, match="--totals"):
        read(f"agent,payment\na,1\n{label},1\n")
    assert read(f"agent,payment\n{label},1\na,1\n")["agent"] == [label, "a"]


def test_totals_without_a_round_are_skipped_with_a_note(read):
    table = read("round,agent,payment\n1,a,1\n,Subtotal,1\n2,a,2\nTotal,,3\n")
    assert table["payment"] == [1, 2]
    assert table.notes == ["Skipped 2 totals rows of file0, the first 'Subtotal' on line 3."]


def test_a_row_with_a_round_is_not_skipped_unasked(read):
    with pytest.raises(InputError, match="--totals"):
        read("round,agent,payment\n1,a,1\n1,Total,-5\n")


def test_names_that_only_contain_the_word_are_payees(read):
    agents = ["TotalEnergies", "Total Wine", "Teetotal"]
    assert read("agent\n" + "\n".join(agents))["agent"] == agents


def test_typed_tables_too(read):
    table = pa.table({"agent": pa.array(["a", "Total", None]).dictionary_encode()})
    assert read(table, totals="skip")["agent"] == ["a", None]
