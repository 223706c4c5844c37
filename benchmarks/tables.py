"""Results as Markdown."""


def print_table(headers, rows):
    for cells in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
