"""The published networks on Danum's six classes, each trained once: part of `make accuracy`, and most of its time."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.accuracy import figures, tested, trained
from benchmarks.common import print_table, require_data
from benchmarks.mistakes import on_the_stream

KINDS = ("cnn10", "cnn10-few-calls", "cnn12")


def row(kind):
    found = tested(kind, "six", 4)
    recalls = {
        label: f"{sum(own[0] == own[1] == label for own in found)} of {sum(own[0] == label for own in found)}"
        for label in sorted({own[0] for own in found})
    }
    return [kind, *(f"{figures(found)[name]:.3f}" for name in ("uar", "ap")), recalls]


def main():
    require_data()
    with ThreadPoolExecutor(2) as pool:
        print_table(["Network", "UAR", "Gibbon AP", "Clips named rightly"], pool.map(row, KINDS))
    tiny, cnn10 = trained("tiny", "gibbon", 4), trained("cnn10", "six", 4)
    print_table(
        ["Model", "Calls found of 89", "False alerts", "Median delay", "CPU ms a second"],
        [["CNN10", *on_the_stream(cnn10)], ["`tiny`, confirmed by CNN10", *on_the_stream(tiny, "--confirm", cnn10)]],
    )


if __name__ == "__main__":
    main()
