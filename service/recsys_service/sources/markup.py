"""The text of XML documents."""

from feedparser.encodings import convert_to_utf8

from recsys.errors import InvalidInput


def decode_xml(data: bytes, content_type: str = "") -> str:
    """Decoded as the byte-order mark, the Content-Type or the XML declaration says. The declaration is removed."""
    # Servers label feeds as anything, so only the charset is believed.
    headers = {"content-type": "application/xml;" + content_type.partition(";")[2]}
    try:
        text: str = convert_to_utf8(headers, data, {}).decode()
    except ValueError:
        raise InvalidInput("it is not text in the encoding that it declares") from None
    return text.partition("?>")[2].lstrip("\ufeff \t\r\n")
