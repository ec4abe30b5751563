import io

import pytest
from PIL import Image
from pyarrow import fs

from sweeps.errors import InputError


def rows(value):
    return f"x,y\n{value},a\n{value},b\n"


def test_globs_sort_naturally_and_ignore_case_and_hidden_files(load, tmp_path):
    folder = tmp_path / "runs [1]"
    (folder / "deep").mkdir(parents=True)
    for value, name in enumerate(["b2.CSV", "b10.csv", "deep/b11.csv", ".b3.csv"]):
        (folder / name).write_text(rows(value))
    dataset = load("runs [1]/*.csv")
    assert dataset.numbers[:, 0].tolist() == dataset.file_index.tolist() == [0, 0, 1, 1]
    assert load("runs*/**/b*.csv").numbers[::2, 0].tolist() == [0, 1, 2]
    assert load(["runs [1]/b10.csv", "runs [1]/b?.csv"]).numbers[::2, 0].tolist() == [1, 0]


def test_a_name_with_glob_characters_that_exists_is_that_file(load, tmp_path):
    (tmp_path / "a[1].csv").write_text(rows(5))
    (tmp_path / "a1.csv").write_text(rows(6))
    assert load("a[1].csv").numbers[0, 0] == 5


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("bean.csv", r"data\.source: .*bean\.csv does not exist\. Did you mean 'beans\.csv'"),
        ("*.tsv", "no file matches"),
        ("beans.csv/x", "data.source"),
        (".", r"use a glob"),
        ("https://user:hush@example.invalid/a.csv", "https://example.invalid/a.csv is a web address"),
        ("nope://user:hush@bucket/a.csv", "nope://bucket/a.csv is not a URI"),
    ],
)
def test_sources_that_name_no_table(load, tmp_path, source, message):
    (tmp_path / "beans.csv").write_text(rows(1))
    with pytest.raises(InputError, match=message) as caught:
        load(source)
    assert "hush" not in str(caught.value)


def test_file_uris(load, tmp_path):
    (tmp_path / "a b.csv").write_text(rows(5))
    assert load((tmp_path / "a b.csv").as_uri()).numbers[0, 0] == load(f"{tmp_path.as_uri()}/*.csv").numbers[0, 0] == 5


def test_s3(load, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        options = f"?region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{server.get_host_and_port()[1]}"

        def uri(path):
            return f"s3://key:hush@bucket/{path}{options}"

        system, _ = fs.FileSystem.from_uri(uri("") + "&allow_bucket_creation=true")
        system.create_dir("bucket")
        image = io.BytesIO()
        Image.new("L", (4, 4), 9).save(image, "PNG")
        contents = {f"t/{i}.csv": rows(i).encode() for i in (1, 2)} | {"test.csv": rows(3).encode(), "bad.csv": b"1"}
        for path, content in (contents | {f"images/{c}/1.png": image.getvalue() for c in "ab"}).items():
            with system.open_output_stream(f"bucket/{path}") as stream:
                stream.write(content)

        dataset = load(uri("t/?.csv"), test=uri("test.csv"))
        assert dataset.numbers[::2, 0].tolist() == [1, 2, 3]
        assert "hush" not in repr((dataset.name, dataset.notes))
        assert load(uri("images/")).classes == ("a", "b")
        for path in ("absent.csv", "bad.csv", "*.npz"):
            with pytest.raises(InputError, match="s3://bucket/") as caught:
                load(uri(path))
            assert "hush" not in str(caught.value)
    finally:
        server.stop()
