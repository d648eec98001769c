"""Takes off what launchers, shells and log collectors put before each line of a tool's output.

Whatever stands before one of the tool's own header lines is a prefix, and shows the form of the other lines' prefixes.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from gpupath.importers.logs import Line

#: For a header's pattern: the end of the line, or of the quotes around it.
END = r"""(?=$| ?["'\\])"""

_CLOCK = r"(?:\d{4}-\d\d-\d\d[T_])?\d\d?:\d\d:\d\d(?:[.,]\d+)?Z?"
_WORD = r"\w+(?:[.-]\w+)*(?![.-]?\w)"
_NUMBER = r"\d+(?:[.-]\d+){0,2}[a-zµ]{0,2}(?![.-]?\w)"
# These change from line to line of one process.
_PASSING = (
    r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M|UTC|GMT|[A-Z]{1,2}[SD]T|CET"
    r"|(?i:stdout|stderr|debug|info|notice|warn|warning|error))(?![.-]?\w)"
)
_TOKEN = re.compile(
    rf"(?P<clock>{_CLOCK}(?!:\d\d\b))|(?P<passing>{_PASSING})|(?P<number>{_NUMBER})|(?P<name>{_WORD})|\S"
)
_PATTERNS = {"clock": _CLOCK, "passing": _PASSING, "number": rf"((?=\d){_WORD})", "name": rf"((?!{_NUMBER}){_WORD})"}
_ROW = re.compile(r'(?:\S+ )?\d+[ ,].*\d\.\d\d|"')
_NO_HOST = re.compile(r".*\.(log|out|txt|err)|(prterun|mpirun|mpiexec)-.*|rank\d*", re.IGNORECASE)
# How pdsh and clush say that a host's command failed.
_OF_HOST = re.compile(r"(?:pdsh@\S+|clush): (\S+): ")
_LAUNCHERS = ("srun", "slurmstepd", "mpirun", "mpiexec", "bash", "sh")
_LONGEST_PREFIX = 400
# A rule or a heading can stand this many lines above the first header that shows the prefix.
_LEAD = 3
_Fields = tuple[str, ...]


@dataclass(eq=False)
class _Form:
    pattern: re.Pattern[str]
    #: Of each field: whether it is a name, and no number.
    named: list[bool]
    #: The mark that the prefix opens, and that closes the line.
    quote: str
    #: The fields of its headers and rows in their order, each with whether it is a header's.
    seen: list[tuple[_Fields, bool]] = field(default_factory=list)
    #: The fields that tell ranks or hosts apart, and their values in headers.
    telling: list[int] = field(default_factory=list)
    speakers: dict[_Fields, tuple[str, str]] = field(default_factory=dict)

    def split(self, text: str) -> tuple[_Fields, str] | None:
        found = self.pattern.match(text)
        return (found.groups(), self.unquoted(text[found.end() :])) if found else None

    def unquoted(self, text: str) -> str:
        if self.quote:
            text = re.split(rf"(?<!\\){self.quote}", text, maxsplit=1)[0]
            text = re.sub(r"\\u([0-9a-f]{4})", lambda code: chr(min(int(code[1], 16), 0xD7FF)), text)
            text = " ".join(re.sub(r"\\([nrt\\/\"'])", lambda mark: " " if mark[1] in "nrt" else mark[1], text).split())
        return text.lstrip()

    @property
    def names_host(self) -> bool:
        """One name before a colon is how pdsh and clush label hosts, each of which runs by itself."""
        names = sum(self.named[at] for at in self.telling)
        return names == 1 and self.pattern.pattern.endswith(f"{_PATTERNS['name']} ?:")

    def key(self, fields: _Fields) -> _Fields:
        return tuple(fields[at] for at in self.telling)


def _form_of(prefix: str, known: dict[str, _Form]) -> _Form:
    tokens = list(_TOKEN.finditer(prefix))
    pattern = " ?".join(_PATTERNS[token.lastgroup] if token.lastgroup else re.escape(token[0]) for token in tokens)
    if pattern not in known:
        named = [token.lastgroup == "name" for token in tokens if token.lastgroup in ("name", "number")]
        quote = next((mark for mark in "\"'" if prefix.count(mark) % 2), "")
        known[pattern] = _Form(re.compile(pattern), named, quote)
    return known[pattern]


def _tells_apart(form: _Form, at: int) -> bool:
    """A process prints its header and its rows under one label, while stamps and line numbers move on."""
    fields = [at] if form.named[at] else [*form.telling, at]
    values = [(tuple(own[each] for each in fields), is_header) for own, is_header in form.seen]
    headers = {value for value, is_header in values if is_header}
    rows = {value for value, is_header in values if not is_header}
    if form.named[at]:
        return not rows or not rows.isdisjoint(headers)
    # A number that never comes back may be a slow clock, and its tables follow one another in any case.
    turns = [value for value, _ in groupby(own[at] for own, _ in form.seen)]
    return rows <= headers and len(turns) > len(set(turns))


def _find_speakers(form: _Form, number: int) -> None:
    for at in sorted(range(len(form.named)), key=lambda at: not form.named[at]):
        if _tells_apart(form, at):
            form.telling.append(at)
    keys = {form.key(fields) for fields, is_header in form.seen if is_header}
    names = [place for place, at in enumerate(form.telling) if form.named[at]]
    differing = [place for place in names if len({key[place] for key in keys}) > 1]
    for key in keys:
        # Among several words, a host's name differs from table to table or has a number.
        lone = form.names_host
        hosts = [key[at] for at in (*differing, *names) if at in differing or lone or re.search(r"\d", key[at])]
        speaker = " ".join((str(number), *key))
        form.speakers[key] = speaker, next((host for host in hosts if not _NO_HOST.fullmatch(host)), "")


def _header_places(lines: list[Line], headers: Sequence[re.Pattern[str]]) -> dict[int, int]:
    """By a line's index, where the header begins in it."""
    text = "\n".join(line.text for line in lines)
    starts = [0, *accumulate(len(line.text) + 1 for line in lines)]
    places: dict[int, int] = {}
    for found in (found for header in headers for found in header.finditer(text)):
        index = bisect_right(starts, found.start()) - 1
        place = found.start() - starts[index]
        places[index] = min(place, places.get(index, place))
    return dict(sorted(places.items()))


def _unfolded(lines: list[Line], places: dict[int, int]) -> list[Line]:
    """JSON can hold a whole output as one string. Ansible then gives its lines as well."""
    repeated = any('"stdout_lines"' in line.text for line in lines)
    unfolded = []
    for index, line in enumerate(lines):
        if index not in places or line.text.count("\\n") < 2:
            unfolded.append(line)
        elif not repeated:
            opening = line.text.rfind('"', 0, places[index]) + 1
            parts = re.split(r'(?<!\\)"', line.text[opening:])[0].split("\\n")
            texts = (" ".join(re.sub(r"\\[tr]", " ", part).replace("\\\\", "\\").split()) for part in parts)
            unfolded += (Line(line.number, text) for text in texts if text)
    return unfolded


def _forms(lines: list[Line], places: dict[int, int]) -> dict[int, _Form]:
    """By the index of each header."""
    known: dict[str, _Form] = {}
    forms: dict[int, _Form] = {}
    form = None
    for index, line in enumerate(lines):
        prefix = line.text[: places.get(index, 0)]
        # `set -x` shows a script that looks for a header.
        if index in places and len(prefix) <= _LONGEST_PREFIX and not re.match(r"\++ [a-z]+ .*[\"']", prefix):
            form = forms[index] = _form_of(prefix, known)
            own = form.pattern.match(prefix)
            form.seen += [(own.groups(), True)] if own else []
        elif form and form.named and (split := form.split(line.text)) and _ROW.match(split[1]):
            form.seen.append((split[0], False))
    for number, each in enumerate(known.values()):
        _find_speakers(each, number)
    return forms


def _stripped(line: Line, forms: Iterable[_Form]) -> tuple[_Form, Line] | None:
    for form in forms:
        if (split := form.split(line.text)) and (speaker := form.speakers.get(form.key(split[0]))):
            return form, Line(line.number, split[1], *speaker)
    return None


def _labelled(lines: list[Line], places: dict[int, int], forms: dict[int, _Form]) -> list[tuple[_Form, Line] | None]:
    def longest_first(some: Iterable[_Form]) -> list[_Form]:
        return sorted(dict.fromkeys(some), key=lambda form: -len(form.pattern.pattern))

    # Other forms, such as a bare number, would also fit the rows of a table that has no prefix.
    distinct = longest_first(
        form
        for form in dict.fromkeys(forms.values())
        if any(form.named[at] for at in form.telling) or (form.named and re.search(r" \?(:|\\])", form.pattern.pattern))
    )
    tried = {form: longest_first([form, *distinct]) for form in dict.fromkeys(forms.values())}
    current = next(iter(tried.values()))
    found: list[tuple[_Form, Line] | None] = []
    for index, line in enumerate(lines):
        if not (form := forms.get(index)):
            found.append(_stripped(line, current))
            continue
        own = form.pattern.match(line.text[: places[index]])
        speaker = form.speakers[form.key(own.groups())] if own else ("", "")
        if current is not tried[form]:
            for above in range(max(0, index - _LEAD), index):
                lead = _stripped(lines[above], [form])
                if lead and above not in forms and lead[1].text.startswith(("|", "+-")):
                    found[above] = lead
        current = tried[form]
        found.append((form, Line(line.number, form.unquoted(line.text[places[index] :]), *speaker)))
    return found


def _host_of(text: str, form: _Form | None) -> str:
    """Of a line that no header's label fits."""
    if told := _OF_HOST.match(text):
        return told[1]
    split = form.split(text) if form and form.names_host else None
    return split[0][-1] if split and split[0][-1] not in _LAUNCHERS else ""


def without_prefixes(lines: list[Line], headers: Sequence[re.Pattern[str]]) -> list[Line]:
    """None if no line is a header. A line under no header's label stays whole, and goes with the line before it."""
    places = _header_places(lines, headers)
    if any(lines[index].text.count("\\n") > 1 for index in places):
        lines = _unfolded(lines, places)
        places = _header_places(lines, headers)
    if not (forms := _forms(lines, places)):
        return []
    found = _labelled(lines, places, forms)
    uses = Counter(each[0] for each in found if each)
    for index in reversed(forms):
        if places[index] and uses[forms[index]] == 1 and (own := found[index]):
            # No prefix, but stray words before a header, or a text that only mentions one.
            near = next((found[at] for at in range(index + 1, index + 6) if at in forms), None)
            found[index] = near and (near[0], near[1]._replace(number=own[1].number, text=own[1].text))
    speaker = next((each[1].speaker for each in found if each), "")
    speakers = {host: own for form in uses for own, host in form.speakers.values() if host}
    stripped, latest = [], None
    for line, each in zip(lines, found, strict=True):
        if each:
            latest, speaker = each[0], each[1].speaker
            stripped.append(each[1])
        else:
            host = _host_of(line.text, latest)
            stripped.append(Line(line.number, line.text, speakers.get(host, speaker), host))
    return [line for line in stripped if line.text]


def as_they_come(lines: Iterable[Line], header: re.Pattern[str]) -> Iterator[Line]:
    """As `without_prefixes`, for one launch that is still running."""
    form = None
    for line in lines:
        if found := header.search(line.text, 0, _LONGEST_PREFIX):
            form = _form_of(line.text[: found.start()], {})
        split = form.split(line.text) if form else None
        if text := split[1] if split else line.text:
            yield line._replace(text=text)
