"""Edits a manifest in place, as a writer without checksums could have left it."""

import io

import pyarrow as pa

SYNC_BYTES = 16


def read_long(stream):
    zigzag = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        zigzag |= (byte & 0x7F) << shift
        shift += 7
    return (zigzag | byte << shift) >> 1


def long(number):
    zigzag, encoded = number << 1, b""
    while zigzag > 0x7F:
        encoded += bytes([zigzag & 0x7F | 0x80])
        zigzag >>= 7
    return encoded + bytes([zigzag])


def sized(content):
    return long(len(content)) + content


def replace_in_manifest(file, old, new, keeps_size=True):
    """For a file of one block in zstd. Other files record its size, except an index manifest's.

    Returns the block as it was.
    """
    content = file.read_bytes()
    stream = io.BytesIO(content[4:])
    texts = [stream.read(read_long(stream)) for _ in range(2 * read_long(stream))]
    header = dict(zip(texts[::2], texts[1::2], strict=True))
    assert read_long(stream) == 0
    sync, count = stream.read(SYNC_BYTES), read_long(stream)
    plain = pa.input_stream(pa.py_buffer(stream.read(read_long(stream))), compression="zstd").read()
    assert stream.read() == sync
    assert old in plain
    body = long(count) + sized(pa.compress(plain.replace(old, new), "zstd", asbytes=True)) + sync

    def encoded(name, padding):
        entries = {key: header[key] for key in (b"avro.schema", b"avro.codec")} | {name: padding}
        pairs = b"".join(sized(key) + sized(value) for key, value in entries.items())
        return content[:4] + long(len(entries)) + pairs + long(0) + sync + body

    # The padding's length takes bytes too, so some sizes need the longer name.
    missing = len(content) - len(encoded(b"x", b"")) if keeps_size else 2
    edits = [encoded(name, bytes(missing - less)) for name in (b"x", b"xx") for less in range(3)]
    file.write_bytes(next(edit for edit in edits if len(edit) == len(content) or not keeps_size))
    return plain
