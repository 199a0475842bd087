"""`why-local explain [REASON]`."""

import difflib

from diagnose.cli import console, output
from diagnose.cli.arguments import Parser, add_output_options
from diagnose.model import reasons
from diagnose.model.errors import InputError
from diagnose.report import lessons, speech
from diagnose.source import languages


def run(words: list[str]) -> int:
    parser = Parser("explain", "A one-screen lesson on a reason, or on a common question. Alone, it lists them.")
    parser.add_argument("topic", nargs="?", metavar="REASON")
    parser.add_argument("--language", choices=languages.BY_NAME, default=speech.CUDA, help="default: cuda")
    add_output_options(parser, ("text", "markdown"))
    arguments = parser.parse(words)
    # `array[dynamic-index]`, as diagnostics print it, names the lesson too.
    topic = arguments.topic and arguments.topic.rstrip("]:").rpartition("[")[2].lower().replace("_", "-")
    if topic and topic not in lessons.topics():
        close = difflib.get_close_matches(topic, lessons.topics(), 1, 0.5)
        hint = f"did you mean `{close[0]}`?" if close else "`why-local explain` lists them"
        raise InputError(f"there is no lesson `{topic}`; {hint}")
    if arguments.format == "markdown":
        reason = reasons.BY_NAME.get(topic)
        text = lessons.markdown(reason, arguments.language) + "\n" if reason else lessons.manual()
        output.emit(text, arguments.output)
    else:
        output.emit(lessons.explain(topic, arguments.language), arguments.output)
    return console.OK
