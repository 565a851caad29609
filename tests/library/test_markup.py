import pytest

from recsys.content.documents import Document
from recsys.content.markup import as_read, plain_title
from recsys.content.markup_limits import parsable
from recsys.content.terms import terms_of
from recsys.routing.highlights import matched_words
from recsys.routing.query import parse_query


@pytest.mark.parametrize(
    "text",
    [
        '<P class=MsoNormal style="color:black"><span>Oak</span> table<o:p></o:p></P>\n',
        "<!-- wp:paragraph --><p>Oak&nbsp;table</p><!-- /wp:paragraph -->",
        '<?xml version="1.0"?><!DOCTYPE html><html><head><title>no</title></head><body>Oak table</body></html>',
        '<meta charset="utf-8"><p style="top:0; DISPLAY: none">no</p><p style="display:none;display:block">Oak table',
        "<noscript><img src=a>no</noscript><address>Oak</address><label>table</label><img src=a>",
        "Oak<br />table",
        '<div><img alt="a<b" title="<style>">Oak table</div>',
        '<img src="a.png" alt="no">Oak table',
        "Oak<ul><li>table</li></ul>",
    ],
)
def test_a_text_that_is_markup_gives_what_is_shown(text):
    assert as_read(text).split() == ["Oak", "table"]


@pytest.mark.parametrize(
    "text",
    [
        "a < b and b > c, a<p and p>c",
        "<user@host> wrote to <a@host>",
        "vector<int> and List<P>",
        "<div> soup hurts, and so does <br>",
        "<b> or <strong>",
        "Why is this not centred?\n\n<div><p>Oak &amp; ash</p></div>",
        "<div class=a>Oak</div>\n\nWhy is this not centred?",
        "<config><name>oak</name></config>",
        "AT&T, or ?a=1&copy=2",
        "<p align=center>Logo</p>\n\nPut it in a `<script>` at the end.\n\n<p>MIT</p>",
        "<!-- Describe the bug -->\nVec<String> panics\n<!-- Thanks -->",
        "<script> tags block rendering, so put them just before </body>",
        "Steps:<br>if a<b then stop",
    ],
)
def test_what_only_speaks_of_tags_stays(text):
    assert as_read(text) == plain_title(text) == text


def test_a_text_that_would_swell_in_a_parser_keeps_its_words():
    assert as_read("".join(f"<p><b title={number}>x</p>" for number in range(9000))).split() == ["x"] * 9000


def test_a_tag_with_countless_attributes_is_kept_from_the_parser():
    assert parsable(f"<p {' '.join(f'a{number}=1' for number in range(20_000))}>Oak</p>").split() == ["Oak"]
    assert parsable(image := f'<img src="data:image/png;base64,{"AB/c" * 50_000}">') == image


def test_filters_and_alerts_read_a_title_as_it_is_shown():
    document = Document("Caf&eacute; Kestrel&#8217;s <em>new</em> Q&amp;A")
    assert terms_of(document, stemming=False) == terms_of(Document("Café Kestrel's new Q&A"), stemming=False)
    assert matched_words(parse_query("cafe OR amp OR em"), document) == ["Café"]
