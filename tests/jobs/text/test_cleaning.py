import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whyrec.jobs.text.cleaning import clean


@pytest.mark.parametrize(
    ("raw", "written"),
    [
        ("I&#39;d say &quot;caf&eacute;&quot; &#x26; more", 'I\'d say "café" & more'),
        ("twice &amp;quot;escaped&amp;#34; &amp;amp; done", 'twice "escaped" & done'),
        ("One.<br /><br />Two.<BR>Three.", "One.\n\nTwo.\nThree."),
        ('Try <a href="http://x.example/a?b=1">these</a><span class=tiny>!</span>', "Try these!"),
        ("See [[ASIN:B000123 the blue one]].[[VIDEOID:8f3a]]", "See the blue one."),
        ("Fine   showReview(717910, 'full');  ", "Fine"),
        ("a\r\nb\rc\0", "a\nb\nc"),
        ("cafe\u0301", "café"),
        ("&lt;br /&gt; is a tag", "<br /> is a tag"),
        (" <br/> ", None),
        ("&#55357;&#56832;&#xD83D;&#xde00; &amp;#55357;&amp;#56832;", "😀😀 😀"),
        ("half &#55357; of one&#55357;&#55357;&#56832;", "half \ufffd of one\ufffd😀"),
        ("<td>a</td><td>b</td>", "a b"),
        ("<tr><th>a<th class=x>b<tr><td>c</td> <td>d</td></tr>", "a b\nc d"),
    ],
)
def test_markup_goes(raw, written):
    assert clean(raw) == written


@pytest.mark.parametrize(
    "text",
    [
        "I <3 it; write to <sales@example.com>",
        "a <b and c> d, price <i think> too high",
        "R&B; H&M &notes; ?a=1&copy=2",
    ],
)
def test_what_only_looks_like_markup_stays(text):
    assert clean(text) == text


@given(st.text("abc <>&\"'/#", min_size=1))
def test_escaped_text_comes_back(text):
    assert clean(html.escape(text)) == (text.strip() or None)
