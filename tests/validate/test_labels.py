"""Label files as people keep them give the right names, or a message."""

import pytest

from converters.contracts import Failure
from converters.validate.data import labels
from converters.validate.data.annotations import classes
from irforge.engine import failures

pytestmark = pytest.mark.tier("quick")

PETS = {0: "cat", 1: "dog", 2: "sea lion"}
SIGNS = {0: "20 km/h", 1: "30 km/h", 2: "50 km/h"}


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return labels.read(str(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "content", "wanted"),
    [
        ("a.txt", "\ufeffcat\r\ndog\r\nsea lion\r\n\r\n", PETS),
        ("a.txt", "cat\r\r\ndog\r\r\nsea lion\r\r\n", PETS),
        ("a.txt", "# my classes\ncat\ndog\nsea lion", PETS),
        ("a.txt", "dog 1\ncat 0\nsea lion 2", PETS),
        ("a.txt", "class 0\nclass 1", {0: "class 0", 1: "class 1"}),
        ("a.txt", "0 cat\n\n1 dog\n5 sea lion", {0: "cat", 1: "dog", 5: "sea lion"}),
        ("a.txt", "20 km/h\n30 km/h\n50 km/h", SIGNS),
        ("a.txt", "20 km/h\n30 km/h\n50 km/h\nstop", SIGNS | {3: "stop"}),
        ("a.txt", "0 20 km/h\n1 30 km/h\n2 50 km/h", SIGNS),
        ("a.txt", "a\n,\n;\n#\nb", dict(enumerate("a,;#b"))),
        ("a.txt", "[PAD]\n[UNK]", {0: "[PAD]", 1: "[UNK]"}),
        ("a.txt", "{0: 'cat',\n 1: 'dog',\n 2: \"sea lion\"}", PETS),
        ("a.txt", "# label:color_rgb:parts:actions\ncat:0,0,0::\ndog:128,0,0::\nsea lion:1,2,3::", PETS),
        ("a.csv", "Class Name\ncat\ndog\nsea lion", PETS),
        ("a.csv", "name;legs\ncat;4\ndog;4\nsea lion;0", PETS),
        ("a.csv", "index,mid,display_name\n0,/m/1,cat\n1,/m/2,dog\n2,/m/3,sea lion", PETS),
        ("a.json", '{"dog": 1, "cat": 0, "sea lion": 2}', PETS),
        ("a.json", '{"0": ["n02123045", "cat"], "1": ["n02084071", "dog"], "2": ["n02077923", "sea lion"]}', PETS),
        ("a.json", '{"size": 3, "id2label": {"0": "cat", "1": "dog", "2": "sea lion"}}', PETS),
        ("a.json", '[{"id": 1, "name": "dog"}, {"id": 0, "name": "cat"}, {"id": 2, "name": "sea lion"}]', PETS),
        ("a.json", '{"20": 0, "30": 1}', {0: "20", 1: "30"}),
        ("a.pbtxt", "item {\n id: 1\n name: 'dog'\n}\nitem { name: \"/m/3\" id: 2 display_name: \"sea lion\" }", {1: "dog", 2: "sea lion"}),
        ("a.yaml", "train: ../train/images\nnc: 3\nnames: ['cat', 'dog', 'sea lion']", PETS),
        ("a.yaml", "names:\n  1: no\n  0: yes\n  2: 007", {0: "yes", 1: "no", 2: "007"}),
    ],
)  # fmt: skip
def test_the_right_names(tmp_path, name, content, wanted):
    assert read(tmp_path, name, content).names == wanted


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.txt", "cat\n\ndog\nbird", "a.txt:2: this line is blank"),
        ("a.txt", "\ncat\ndog", "a.txt:1: this line is blank"),
        ("a.txt", "label\ncat\ndog", '"label" may be a header or a class'),
        ("a.txt", "20 km/h\n30 mph", "may be an index, or a part of the name"),
        ("a.txt", "cat,dog,bird", "may be one name or several"),
        ("a.txt", "0,cat\ndog\n2,bird\n3,fish", 'a.txt:2: "dog" has no class index'),
        ("a.txt", '["cat", "dog"', "has a syntax error"),
        ("a.json", '["café", "thé"]'.encode("cp1252"), "is not UTF-8 text, as JSON must be"),
        ("a.txt", "cat\ndog".encode("utf-16-le"), "in UTF-16 with a byte order mark"),
        ("a.csv", "Nr;Klasse;Anzahl\n0;cat;30\n1;dog;7", 'a.csv:1: "Nr;Klasse;Anzahl" has several columns'),
        ("a.csv", "cat,furry\ndog,loyal", "has several columns"),
        ("a.csv", "My classes\nname\ncat", 'a.csv:2: "name" may be a header'),
        ("a.csv", 'name\n"sea\nlion"', "is not closed on its line"),
        ("a.csv", 'name,r,g,b\n"sea\nlion",0,0,0', "is not closed on its line"),
        ("a.json", '[\n"cat",\n"dog"\n"bird"]', "line 4"),
        ("a.json", '{"0": "cat", "0": "dog"}', 'has "0" twice'),
        ("a.json", '{"cat": 0, "dog": 0}', 'has "0" twice'),
        ("a.json", '{"0": 1, "1": 0}', "either may be the index"),
        ("a.json", '{"cat": "dog"}', "neither a list of names"),
        ("a.pbtxt", "item { id: 1 name: 'cat'", "has a syntax error"),
        ("a.yaml", "nc: 3\nnames: [cat, dog]", "nc is 3, and there are 2 names"),
        ("a.yaml", "names:\n  0: cat\n  0: dog", 'has "0" twice'),
        ("a.yaml", "names: [cat\nnc: 1", "has a syntax error"),
    ],
)
def test_or_a_message(tmp_path, name, content, words):
    with pytest.raises(Failure) as raised:
        read(tmp_path, name, content)
    error = failures.error_for(raised.value)
    assert words in str(error) and name in str(error) and error.key == "labels"


@pytest.mark.parametrize(
    ("content", "names", "wanted"),
    [
        ("a.png sea lion\nmy b.png cat", PETS, {"a.png": 2, "my b.png": 0}),
        ("a.png 30 km/h\nb.png,20 km/h", SIGNS, {"a.png": 1, "b.png": 0}),
        ("sea lion\ncat", PETS, {"0": 2, "1": 0}),
        ("a.png 30\nb.png 20", {0: "20", 1: "30"}, {"a.png": 1, "b.png": 0}),
        ("a.png n02084071", {0: "n02123045 cat", 1: "n02084071 dog"}, {"a.png": 1}),
        ("filename, dog, cat\na.png, 1, 0\nb.png, 0, 1", PETS, {"a.png": 1, "b.png": 0}),
        ("filename,dog,cat\na.png,1,\nb.png,,1", PETS, {"a.png": 1, "b.png": 0}),
        ("index,filename,breed\n0,a.png,dog\n1,b.png,cat", PETS, {"a.png": 1, "b.png": 0}),
        (",filename,breed\n0,a.png,dog\n1,b.png,cat", PETS, {"a.png": 1, "b.png": 0}),
        ("file,label\na.png,label", {0: "logo", 1: "label"}, {"a.png": 1}),
    ],
)
def test_classes_by_their_names(content, names, wanted):
    assert classes.parse(content, "f", labels.Labels(names)).entries == wanted


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("filename,dog,cat\na.png,1,0\nb.png,n/a,1", "f:3: b.png has no class, or several"),
        ("filename,breed,age\na.png,1,2\nb.png,0,1", "f:1: none of the columns filename, breed, age is known"),
    ],
)
def test_the_last_column_is_not_taken_for_the_class(content, words):
    with pytest.raises(Failure) as raised:
        classes.parse(content, "f", labels.Labels(PETS))
    assert words in str(failures.error_for(raised.value))


def test_colours_as_a_spreadsheet_writes_them(tmp_path):
    assert read(tmp_path, "a.csv", "Name;R;G;B\ncat;0,0;128,0;0,0").colours == {(0, 128, 0): 0}
