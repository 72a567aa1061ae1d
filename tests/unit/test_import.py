"""`moorage import`: sheets as people save them, and what is refused."""

import pytest
import yaml

from moorage.offline.csv_files import MOST_BYTES, column_letters
from tests.support.cluster import REPOSITORY
from tests.support.commands import moorage

CLEAN = 'name,cpu,memory,clusters,label:Tier\nbank,40,128Gi,"fra-1, dub-1",gold\nshop,0.5,2Gi,,\n'


@pytest.fixture
def imported(tmp_path):
    def run(content, *flags, sheet="placements"):
        (path := tmp_path / "sheet.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return moorage("import", sheet, path, *flags)

    return run


def manifests(result):
    assert result.exit_code == 0, result.stderr
    return list(yaml.safe_load_all(result.stdout))


def faults(result):
    assert (result.exit_code, result.stdout) == (2, "")
    return [line.partition("sheet.csv: ")[2] or line for line in result.stderr.splitlines()]


def test_every_column_of_placements(imported):
    header = "name,namespace,fleet,cpu,memory,resource:nvidia.com/gpu,label:tier,cluster,copies,require:law,spread"
    result = imported(
        f"{header},priority,pinned\nbank,eu,prod,0.5,1.5Gi,2,gold,a b,3,eu,region,-5,Yes\nbare\n", "-n", "x"
    )

    bank, bare = manifests(result)
    assert bank["metadata"] == {"name": "bank", "namespace": "eu", "labels": {"tier": "gold"}}
    assert bank["spec"] == {
        "fleet": "prod",
        "requests": {"cpu": "500m", "memory": "1.5Gi", "nvidia.com/gpu": 2},
        "startOn": ["a", "b"],
        "copies": 3,
        "clusterSelector": {"matchLabels": {"law": "eu"}},
        "spread": {"topologyKey": "region"},
        "priority": -5,
        "pinned": True,
    }
    assert bare == {
        "apiVersion": "moorage.dev/v1alpha1",
        "kind": "Placement",
        "metadata": {"name": "bare", "namespace": "x"},
    }
    assert "paused" in result.stderr


def test_every_column_of_clusters(imported):
    sheet = "name,fleet,cpu,memory,placements,resource:ssd,label:region,namespace\nfra-1,prod,200,800Gi,0,2Ti,eu,x\n"
    result = imported(sheet, "-n", "x", sheet="clusters")

    [cluster] = manifests(result)
    assert (cluster["kind"], cluster["metadata"]) == ("FleetCluster", {"name": "fra-1", "labels": {"region": "eu"}})
    assert cluster["spec"] == {
        "fleet": "prod",
        "capacity": {"cpu": 200, "memory": "800Gi", "placements": 0, "ssd": "2Ti"},
    }
    assert 'left out: "namespace"' in result.stderr


def test_copies_follow_from_the_clusters(imported):
    result = imported('name,clusters,copies\na,"x,y z",\nb,x y,1\nc,x,0\n')

    assert [it["spec"]["copies"] for it in manifests(result)] == [3, 1, 0]
    assert "Row 3: copies is 1, so no room is reserved on y." in result.stderr


SAVED_AS = {
    "mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": "name;cpu;memory;clusters;label:Tier\nbank;40;128Gi;fra-1, dub-1;gold\nshop;0.5;2Gi;;\n",
    "quoted": '"name";"cpu";"memory";"clusters";"label:Tier"\n'
    '"bank";"40";"128Gi";"fra-1\ndub-1";"gold"\n"shop";"0.5";"2Gi"',
    "tabs": "name\tcpu\tmemory\tclusters\tlabel:Tier\nbank\t40\t128Gi\tfra-1,dub-1\tgold\nshop\t0.5\t2Gi\t\t\n",
    "headings": CLEAN.replace("name,cpu", " Name ,CPU\u00a0").replace("label:Tier", "LABEL : Tier"),
    "padding": CLEAN.replace(",", ", "),
    "empty rows": "\n,,,,\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Tenants; as of May,,,,\n\n" + CLEAN,
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "formatted numbers": CLEAN.replace("40", "40.00").replace("0.5", "0.50"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_sheet_gives_the_same_however_it_is_saved(imported, way):
    clean = manifests(imported(CLEAN))
    assert clean[0]["metadata"]["labels"] == {"Tier": "gold"}
    assert manifests(imported(SAVED_AS[way])) == clean


def test_what_is_left_out_is_named(imported):
    notes = imported("stray,1\nname,Owner,,cpu\nbank,Zoë,x,1\n").stderr
    assert "Row 1 is above the header" in notes
    assert 'left out: "Owner", C (no heading).' in notes


def test_columns_are_renamed(imported):
    renames = "--column", "slug=name", "--column", "Name=", "--column", "Size = vCPU=CPU", "--column=Tier=label:Tier"
    [bank] = manifests(imported("Name,Slug,size = vcpu,tier\nThe Bank,bank,4,gold\n", *renames))
    assert (bank["metadata"], bank["spec"]) == ({"name": "bank", "labels": {"Tier": "gold"}}, {"requests": {"cpu": 4}})


@pytest.mark.parametrize(
    ("rename", "cause"),
    [
        ("cpu", "write it as"),
        ("cpu=cores", "is not one of name,"),
        ("vcpu=cpu", "none of these"),
        ("cpu=label:", "valid key"),
    ],
)
def test_a_wrong_rename_is_refused(imported, rename, cause):
    [fault] = faults(imported(CLEAN, "--column", rename))
    assert cause in fault


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [
        ("cpu", "1,500", "write 1500 or 1.5"),
        ("cpu", "0,5", "has a comma"),
        ("cpu", "1.500", "write 1500 or 1.50"),
        ("cpu", "1 500", "is not a quantity"),
        ("cpu", "-1", "not negative"),
        ("cpu", "#REF!", "is not a quantity"),
        ("cpu", "NaN", "is not a quantity"),
        ("cpu", "9" * 20, "above the largest"),
        ("cpu", "9" * 5000, "longer than 64"),
        ("memory", "16 GB", "write 16Gi for powers of 1024, or 16G"),
        ("memory", "16GiB", "write 16Gi"),
        ("memory", "16", "16Gi or 16Mi"),
        ("memory", "512m", "512Mi"),
        ("resource:memory", "1048575", "less than 1Mi"),
        ("memory", "1.37439E+11", "rounds a long number"),
        ("copies", "1.5", "not a whole number"),
        ("copies", "101", "100"),
        ("priority", "1.000", "write 1000 or 1.00"),
        ("priority", str(2**31), "2147483647"),
        ("pinned", "maybe", "neither true nor false"),
        ("clusters", "a a", "a"),
        ("clusters", "a;b", "is not a name"),
        ("clusters", "a FRA-1", 'has "FRA-1"'),
        ("fleet", "Prod", "is not a name"),
        ("namespace", "a.b", "at most 63"),
        ("label:tier", "very good", "label's value"),
        ("require:law", "e/u", "label's value"),
        ("spread", "by region", "label's key"),
    ],
    ids=lambda it: it[:20],
)
def test_a_wrong_or_ambiguous_cell_is_refused(imported, heading, cell, cause):
    [fault] = faults(imported(f'name,{heading}\nbank,"{cell}"\n'))
    place, _, message = fault.partition(": ")
    assert place == f"row 2, column B ({heading})"
    assert cause in message


def test_all_faults_come_at_once_with_the_rows_that_a_spreadsheet_shows(imported):
    rows = ['a,,,"two\nlines"', "", "Acme Corp,,x", "a", "a,other", ",,1", "b,,1,500,", "name,namespace,cpu"]
    found = faults(imported("\n".join(["Title", "name,namespace,cpu,remark", *rows])))

    assert [it.partition(":")[0] for it in found] == [
        "row 5, column A (name)",
        "row 5, column C (cpu)",
        "row 6, column A (name)",
        "row 8, column A (name)",
        "row 9, column E",
        "row 10, column A (name)",
    ]
    assert '"a" is in row 3 too' in found[2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has the heading name"),
        ("tenant,cpu\na,1\n", "--column"),
        ("name,cpu,resource:cpu\n", "column C (resource:cpu): it sets the same field as column B"),
        ("name,resource:placements\n", "column B (resource:placements): each copy takes one"),
        ("name,cluster,clusters\n", "same field"),
        ("name,label:a b\n", "not a valid key"),
        ('name,remark\na,"open\nb,x\n', "row 2: it is not CSV"),
        ("name,remark\na,Zoë\n".encode("cp1252"), "line 2 is not UTF-8"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("name," + ",".join(f"resource:r{n}" for n in range(17)) + "\na" + ",1" * 17, "row 2: spec.requests"),
    ],
)
def test_a_wrong_sheet_is_refused(imported, content, cause):
    [fault] = faults(imported(content))
    assert cause in fault


def test_a_sheet_past_the_limit_is_refused(imported):
    assert "larger than 16 MiB" in faults(imported(b"x" * (MOST_BYTES + 1)))[0]


def test_a_wrong_call_is_refused(imported, tmp_path):
    assert "No such file" in faults(moorage("import", "clusters", tmp_path / "absent.csv"))[0]
    assert "clusters, placements" in faults(imported(CLEAN, sheet="tenants"))[0]
    assert "namespace" in faults(imported(CLEAN, "-n", "A b"))[0]


@pytest.mark.parametrize("text", ["y", "no", "1e3", "0o7", "007", "1.30", "null", "1_000", "2031-01-31"])
def test_text_stays_text_for_kubectl(imported, tmp_path, text):
    result = imported(f"name,label:a\na,{text}\n")
    (tmp_path / "out.yaml").write_text(result.stdout)

    assert manifests(result)[0]["metadata"]["labels"] == {"a": text}
    assert moorage("check", "-f", tmp_path / "out.yaml").exit_code == 0


def test_columns_are_lettered_as_in_a_spreadsheet():
    assert [column_letters(it) for it in (0, 25, 26, 701, 702)] == ["A", "Z", "AA", "ZZ", "AAA"]


@pytest.mark.parametrize("sheet", ["clusters", "placements"])
def test_the_example_manifests_are_made_from_the_example_sheets(sheet):
    folder = REPOSITORY / "docs/examples/saas"
    assert moorage("import", sheet, folder / f"{sheet}.csv").stdout == (folder / f"{sheet}.yaml").read_text()
