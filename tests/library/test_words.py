import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys.content.documents import Document
from recsys.content.markup import MAX_ELEMENTS
from recsys.content.words import plain_text, split_reply, stem, words


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The B-52's, snake_case & 3.14", "the b 52 s snake case 3 14"),
        ("“Don\u2019t”—ÉCOLE\xa0naïve", "don t ecole naive"),
        ("Straße STRASSE İstanbul Łódź Søren Œuvre Việt", "strasse strasse istanbul lodz soren oeuvre viet"),
        ("ΣΟΦΌΣ σοφός", "σοφοσ σοφοσ"),
        ("Ёлки мой мои", "елки мой мои"),
        ("हिन्दी भाषा। தமிழ் மொழி", "हिन्दी भाषा தமிழ் மொழி"),
        ("שָׁלוֹם كَتَبَ", "שלום كتب"),
        ("한국어 뉴스", "한국어 뉴스"),
        ("iPhone手机壳。猫", "iphone 手机 机壳 猫"),
        ("データ ﾃﾞｰﾀ", "デー ータ デー ータ"),
        ("\uff21\uff22 ﬁsh soft\xadware zero\u200bwidth", "ab fish software zero width"),
        ("Acme™ 👍🏽fine \ud800 \x00", "acme fine"),
    ],
    ids=range(12),
)
def test_words(text, expected, form):
    assert words(unicodedata.normalize(form, text)) == expected.split()


def test_case_can_be_kept():
    assert words("AIDS aids École", keep_case=True) == ["AIDS", "aids", "Ecole"]


@settings(derandomize=True, deadline=None)
@given(st.text(), st.text())
def test_a_word_does_not_depend_on_its_neighbours(first, second):
    assert words(f"{first} {second}") == words(first) + words(second)
    assert all(word and not word[0].isspace() for word in words(first))


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<title>no</title><style>p {}</style><!-- no --><p hidden><b hidden>no</b></p>yes", "yes"),
        ("<ul><li>one<li>two</ul><table><tr><td>a<td>b</table>c<br>d", "one two a b c d"),
        ("un<em>believ</em>able caf&eacute; <a href='no'>link", "unbelievable cafe link"),
        ("<frameset><frame src=no></frameset>", ""),
    ],
)
def test_html_gives_its_visible_text(html, expected):
    assert words(plain_text(Document(html=html))) == expected.split()


def test_html_is_read_up_to_a_limit():
    assert len(words(plain_text(Document(html="<p>word</p>" * (MAX_ELEMENTS + 5))))) == MAX_ELEMENTS


def test_text_comes_before_html():
    assert plain_text(Document(text="a <b>", html="c")) == "a <b>"


@pytest.mark.parametrize(
    ("language", "expected"), [("", "run"), ("EN_us", "run"), ("zh", "running"), ("日本語", "running")]
)
def test_stemming_goes_by_language(language, expected):
    assert stem(["running"], language) == [expected]
    assert stem(["katzen"], "de-AT") == ["katz"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_reply_is_taken_apart(newline):
    text = "> old\n >> older\n|> oldest\nnew 2 > 1\n-- \nname\n".replace("\n", newline)
    assert list(map(words, split_reply(text))) == [["new", "2", "1"], ["old", "older", "oldest"], ["name"]]


@pytest.mark.parametrize("rest", ["line\n" * 11, "word " * 200], ids=["lines", "paragraph"])
def test_a_rule_before_much_text_starts_no_signature(rest):
    assert split_reply("start\n--\n" + rest)[2] == ""


def test_a_pile_of_marks_is_cut_short_and_a_sign_is_no_phrase():
    assert words("a\ufdfab") == ["a", "b"]
    assert words("क" + "\u0951\u0952" * 100_000 + " next") == ["क" + "\u0952" * 15 + "\u0951" * 15, "next"]
