"""Finds the sandals that look most like an ankle boot, in a table that pypaimon wrote.

The table holds 4,000 Fashion-MNIST images, each a vector of 7 x 7 grey values.
"""

import shutil
import tempfile
import time
from pathlib import Path

import lakesift

FASHION = Path(__file__).resolve().parent.parent / "tests/data/tables/fashion"
SIDE = 7
SHADES = " .:-=+*#%@"
K = 10
SANDALS = "category = 'sandal'"


def draw(images: dict[str, list[float]]) -> None:
    """Prints images side by side, under their titles."""
    print("  ".join(title.ljust(2 * SIDE) for title in images))
    for y in range(SIDE):
        rows = (image[y * SIDE : (y + 1) * SIDE] for image in images.values())
        print("  ".join("".join(2 * SHADES[int(grey * 9.99)] for grey in row) for row in rows))


def demo(table: lakesift.Table) -> None:
    boot = table.scan(where="category = 'ankle boot'", limit=1).read_all().to_pylist()[0]
    query = boot["embedding"]
    print(f"{table.count():,} images, of which {table.count(SANDALS)} are sandals.")
    print(f'\n>>> table.search(boot, k={K}, where="{SANDALS}")\n')

    found = table.search(query, K, where=SANDALS, select=["id", "category", "embedding"])
    sandals = found.to_pylist()
    draw({f"boot {boot['id']}": query} | {f"sandal {s['id']}": s["embedding"] for s in sandals[:4]})
    print(f"\n{'id':>5}  category  _score")
    for sandal in sandals:
        print(f"{sandal['id']:>5}  {sandal['category']:<8}  {sandal['_score']:.4f}")

    ranking = table.search(query, table.count(), exact=True)["category"].to_pylist()
    places = [place for place, name in enumerate(ranking, start=1) if name == "sandal"]
    print(f"\nFiltering before the search finds {len(sandals)} of {K} sandals.")
    print(f"Filtering the {K} nearest afterwards finds {ranking[:K].count('sandal')}:", end=" ")
    print(f"it takes the {places[K - 1]} nearest to hold {K}.")

    repeats = 200
    start = time.perf_counter()
    for _ in range(repeats):
        table.search(query, K, where=SANDALS)
    print(f"A warm search takes {(time.perf_counter() - start) / repeats * 1e6:.0f} microseconds.")

    print(f'\n>>> table.explain(boot, k={K}, where="{SANDALS}", analyze=True)\n')
    print(table.explain(query, K, where=SANDALS, analyze=True))
    print("\nThe same search from the shell:\n")
    print("  .conda/bin/lakesift search tests/data/tables/fashion \\")
    print(f'      --similar-to "id = {boot["id"]}" --where "{SANDALS}"')


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        demo(lakesift.open(shutil.copytree(FASHION, Path(folder) / "fashion")))
