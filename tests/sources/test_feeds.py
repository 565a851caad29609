import json
import re
import tarfile
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_service.sources.articles import Article, Enclosure, PollFailed
from recsys_service.sources.feed_dates import read_date
from recsys_service.sources.feed_discovery import advertised_feeds
from recsys_service.sources.feeds import parse_feed
from recsys_service.sources.sanitizing import clean_html, web_url

URL = "https://site.test/blog/feed"
MOMENT = datetime(2024, 3, 5, 9, tzinfo=UTC)
NAMESPACES = """xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:content="http://purl.org/rss/1.0/modules/content/"
xmlns:prism="http://prismstandard.org/namespaces/basic/2.0/" """
EXPECTED = Article(
    guid="7",
    title="Café & tea",
    html='<p>The whole story <img src="https://site.test/7/a.png"></p>',
    url="https://site.test/7/",
    authors=("Ann", "Bo"),
    tags=("food",),
    language="en-gb",
    published=MOMENT,
    enclosures=(Enclosure("https://site.test/a.mp3", "audio/mpeg", 12),),
)
BODY = '<p onclick="x()">The whole story <img src="a.png"/></p><script>x()</script>'


def rss(item, prolog=""):
    return f'{prolog}<rss version="2.0" {NAMESPACES}><channel><item>{item}</item></channel></rss>'.encode()


def only(data, **headers):
    (article,) = parse_feed(data, URL, headers).articles
    return article


def test_the_three_formats_give_one_article():
    item = f"""<guid>7</guid><title>Café &amp; tea</title><link>/7/</link><description>Short</description>
    <content:encoded><![CDATA[{BODY}]]></content:encoded><dc:creator>Ann</dc:creator><dc:creator>Bo</dc:creator>
    <category>food</category><dc:language>en_GB</dc:language><pubDate>Tue, 05 Mar 2024 10:00:00 +0100</pubDate>
    <enclosure url="/a.mp3" type="audio/mpeg" length="12"/>"""
    atom = f"""<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en-GB"><author><name>Ann</name></author>
    <author><name>Bo</name></author><entry><id>7</id><title type="html">&lt;b>Café&lt;/b> &amp;amp; tea</title>
    <link href="/7/"/><link rel="enclosure" href="/a.mp3" type="audio/mpeg" length="12"/><category term="food"/>
    <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">{BODY}</div></content>
    <updated>2024-03-05T09:00:00Z</updated></entry></feed>"""
    entry = {"id": 7, "title": "Café & tea", "url": "/7/", "content_html": BODY, "tags": ["food", None]}
    entry |= {"authors": [{"name": "Ann"}, {"name": "Bo"}], "date_published": "2024-03-05T09:00:00Z"}
    entry |= {"attachments": [{"url": "/a.mp3", "mime_type": "audio/mpeg", "size_in_bytes": 12}]}
    feed = {"version": "https://jsonfeed.org/version/1.1", "language": "en-GB", "items": [entry, None]}
    ill_formed = rss(item.replace("&amp;", "&"), "\n<b>Warning</b>")
    for data in [rss(item), ill_formed, atom.encode(), atom.encode("utf-16"), json.dumps(feed).encode("utf-8-sig")]:
        assert only(data) == EXPECTED


def test_the_served_charset_is_used():
    data = rss("<title>Новости</title>").decode().encode("koi8-r")
    assert only(data, **{"Content-Type": "text/html; charset=koi8-r"}).title == "Новости"


def test_a_title_is_the_entrys_own_and_plain():
    title = """<title type="html">&lt;a href="/" title="a>b">On&lt;/a>&lt;br>&lt;math>&lt;mi>x</title>"""
    entries = f"<entry>{title}</entry><entry><title>Own</title><image><title>Logo</title></image></entry>"
    polled = parse_feed(f'<feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>'.encode(), URL)
    assert [article.title for article in polled.articles] == ["On x", "Own"]


def test_a_guid_is_a_link_only_if_it_is_a_url():
    assert only(rss("<title>A</title><guid>7</guid>")).url is None
    assert only(rss("<guid>https://site.test/7</guid>")).url == "https://site.test/7"


@pytest.mark.parametrize(
    ("item", "identifiers"),
    [
        ("<guid>oai:arXiv.org:2401.01234v2</guid>", {"arxiv": "2401.01234"}),
        ("<prism:doi>10.1000/ABC</prism:doi>", {"doi": "10.1000/abc"}),
        ("<dc:identifier>doi:10.1000/a</dc:identifier><dc:identifier>9</dc:identifier>", {"doi": "10.1000/a"}),
        ("<description>https://doi.org/10.1000/a</description>", {}),
    ],
)
def test_identifiers_name_the_article_itself(item, identifiers):
    assert only(rss(f"<title>A</title>{item}")).identifiers == identifiers


@pytest.mark.parametrize(
    "text",
    [
        "Tue, 05 Mar 2024 01:00:00 PST",
        "Tue, 05 Mar 2024 10:00:00 +01:00",
        "Di, 05 Mär 2024 10:00:00 +0100",
        "mar., 5 mars 2024 10:00:00 CET",
        "5 марта 2024 09:00",
        "2024年3月5日 09:00",
        "Tue Mar 05 10:00:00 +0100 2024",
        "2024/03/05 09:00",
        "05.03.2024 09:00",
        "March 5, 2024 9:00 AM",
    ],
)
def test_dates(text):
    assert read_date(text) == MOMENT


@pytest.mark.parametrize("text", ["", "today", "0001-01-01T00:00:00+01:00", "Thu, 01 Jan 1970 00:00:00 GMT"])
def test_unknown_dates(text):
    assert read_date(text) is None


def test_entities_neither_explode_nor_read_files(tmp_path):
    (tmp_path / "feed").write_bytes(rss("<title>secret</title>"))
    nested = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    prolog = f"""<?xml version="1.0"?><!DOCTYPE rss [<!ENTITY e0 "ha">{nested}<!ENTITY wide "{"w" * 50_000}">
    <!ENTITY file SYSTEM "{(tmp_path / "feed").as_uri()}">]>"""
    article = only(rss(f"<title>&e0; &e12; &file;</title><description>{'&wide;' * 1000}</description>", prolog))
    assert article.title == "ha &e12; &file;"
    assert len(article.html) <= 10_000
    with pytest.raises(PollFailed, match="not an RSS"):
        parse_feed(bytes(tmp_path / "feed"), URL)


def test_deep_nesting_is_harmless():
    for data in [
        rss("<a>" * 50_000),
        rss('<a xml:base="http://a.test/">' + f'<a xml:base="{"b" * 999}/">' * 99),
        b"[" * 99_999,
    ]:
        with pytest.raises(PollFailed, match="nested too deeply"):
            parse_feed(data, URL)
    assert only(rss(f"<description><![CDATA[{'<div>' * 100_000}deep]]></description>")).html == "deep"


PIECES = """<title> </title> <link> </link> <author> </author> <item> </item> <source> <content> <b> & &#0; &#xD800;
&#99999999999; <![CDATA[ ]]> <!-- <category> </category> <guid> </guid> <description> </description> http://[ é"""


@given(st.lists(st.sampled_from(PIECES.split()), max_size=12))
def test_any_damage_gives_valid_text_or_a_refusal(pieces):
    try:
        articles = parse_feed(rss("".join(pieces)), URL).articles
    except PollFailed:
        return
    assert not any(re.search("[\0\ud800-\udfff]", f"{one.title}{one.html}{one.guid}") for one in articles)


@pytest.mark.parametrize(
    ("html", "cleaned"),
    [
        ("<style>p{}</style><form action=/x><input><button>Go</button></form><p style=a>b", "<p>b</p>"),
        ('<a href="java\tscript:x()">a</a>', '<a rel="noopener noreferrer">a</a>'),
        ('<img src=//cdn.test/a onerror=x()><iframe src="/"></iframe>', '<img src="https://cdn.test/a">'),
        ("<video poster=javascript:x() src=v></video>", '<video src="https://site.test/blog/v"></video>'),
        ("<math><mi href=x>a</mi></math>", "<math><mi>a</mi></math>"),
        pytest.param("<span><div></span>" * 5000 + "a", "a", id="misnested"),
        ("a\ud800\0", "a"),
        ('<p hidden>no</p><div style="color:red; DISPLAY : none"><b>no</b></div>a', "a"),
        ('<html hidden><body style="display:none"><p style="overflow:hidden">a', "<p>a</p>"),
        ("<noscript><img src=/a>no</noscript><xml><w:View>no</w:View></xml><svg><desc>no</desc></svg>a", "a"),
        ("<main>a</main>b<address>c</address><legend>d</legend><label>e</label>", "a b c  d  e"),
    ],
)
def test_clean_html(html, cleaned):
    assert clean_html(html, URL) == cleaned


@pytest.mark.parametrize(
    ("html", "base"),
    [
        ("".join(f"<p><b title={number}>x</p>" for number in range(300)), URL),
        ("".join(f"<p><b title={number}>x</p>" for number in range(1900)), URL),
        (f"<p><b title='>{'t' * 500_000}'>" + "<p>x" * 20_000, URL),
        (f"<p><a href=/{'t' * 8000}>" + "<p>x" * 2000, URL),
        ("<a href=#>x</a>" * 500, URL + "t" * 8000),
        ("<a href=#>x</a>" * 19_000, URL + "t" * 8000),
    ],
    ids=["some left open", "many left open", "a long title", "a long link", "a long base", "and many links"],
)
def test_html_that_would_swell_keeps_only_its_text(html, base):
    cleaned = clean_html(html, base)
    assert "<" not in cleaned
    assert len(cleaned) < len(html)
    assert cleaned.count("x") == html.count(">x")


@pytest.mark.parametrize(
    "html",
    [
        "<p><font size=2><b>Old mail never closed its tags" * 600,
        "".join(f"<p><b id=term{number}>Term</b> and its <a href=#{number}>use</a>" for number in range(300)),
        f"<a href=/{'t' * 2000}><img src='data:image/png;base64,{'A' * 900_000}'></a>" + "<p><b>News</b>" * 5000,
    ],
    ids=["left open", "a glossary", "a newsletter"],
)
def test_large_and_careless_html_keeps_its_markup(html):
    assert clean_html(html, URL).count("<p>") == html.count("<p>")


@given(st.text('a.-:/?#@[]<>\\" 0%é'))
def test_a_url_is_read_alike_with_a_space_before_it(rest):
    for url in ("https://" + rest, "http://a.test/" + rest):
        assert web_url(url) == web_url(" " + url)


def test_web_url():
    assert web_url(" HTTP://a.test/b c\n") == "http://a.test/b%20c"
    for url in ["", "/a", "data:text/html,a", "http://", "http://[", "http://a.test:x/", "http://a b/"]:
        assert web_url(url) is None


def test_real_feeds_are_read_or_refused(public_data):
    refused = {"iso88591.xml": "not an RSS", "iso88591_utf8_mismatch.xml": "not an RSS"}
    refused |= {"ScriptingNews.json": "not a JSON Feed", "allthis-partial.json": "cut short"}
    blank = {"no_encoding_ISO-8859-1.xml": 1, "authors.json": 4}
    paths = [path for folder in ("miniflux", "rsparser") for path in (public_data / "feeds" / folder).rglob("*.*")]
    assert len(paths) > 60
    for path in paths:
        data = path.read_bytes()
        if cause := refused.get(path.name) or {".html": "web page", ".opml": "OPML"}.get(path.suffix):
            with pytest.raises(PollFailed, match=cause):
                parse_feed(data, URL)
        else:
            count = len(json.loads(data)["items"] if path.suffix == ".json" else re.findall(rb"</(item|entry)>", data))
            assert len(parse_feed(data, URL).articles) == count - blank.get(path.name, 0), path
    for name in ["DaringFireball", "furbo", "inessential", "sixcolors", "coco"]:
        assert advertised_feeds((public_data / f"feeds/rsparser/{name}.html").read_text(errors="replace"), URL), name


def test_conformance_files_are_read_with_their_expected_links(public_data):
    checked = 0
    with tarfile.open(public_data / "feeds/feedparser.tar.gz") as archive:
        for member in (one for one in archive if one.name.endswith(".xml")):
            data = archive.extractfile(member).read()
            polled = parse_feed(data, URL)
            expected = re.search(rb"Expect: .*entries\[0\]\['link'\] == '(http[^']*)'", data)
            if expected and "/http_" not in member.name:  # those expect a particular server
                assert polled.articles[0].url == expected[1].decode(), member.name
                checked += 1
    assert checked > 10
