"""Inputs for applications.sh, and its answers by the plainest means. Only the standard library."""

import math
import random
import struct
import sys
from collections import Counter, defaultdict

WORD = 2**32 - 1


def philox(seed, counter):
    a, b, c, d = counter & WORD, counter >> 32, 0, 0
    keys = [seed & WORD, seed >> 32]
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, c = (second >> 32) ^ b ^ keys[0], (first >> 32) ^ d ^ keys[1]
        b, d = second & WORD, first & WORD
        keys = [(keys[0] + 0x9E3779B9) & WORD, (keys[1] + 0xBB67AE85) & WORD]
    return a, b, c, d


def pi(seed, paths):
    assert philox(0, 0) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)  # the published one
    hits = 0
    for counter in range(int(paths) // 2):
        a, b, c, d = (word // 2 for word in philox(int(seed), counter))
        hits += (a * a + b * b < 2**62) + (c * c + d * d < 2**62)
    print(f"{4 * hits / int(paths):.9g}")


def option(kind, *numbers):
    """Black and Scholes's formula."""
    spot, strike, rate, volatility, years = map(float, numbers)
    deviation, owed = volatility * math.sqrt(years), strike * math.exp(-rate * years)
    upper = math.log(spot / owed) / deviation + deviation / 2
    shares, cash = (math.erfc(-d / math.sqrt(2)) / 2 for d in (upper, upper - deviation))
    call = spot * shares - owed * cash
    print(call if kind == "call" else call - spot + owed)


def random_edges(seed):
    """Hubs, gaps in the numbers, loops, repeats, a tail and a part that is cut off."""
    chance = random.Random(int(seed))
    for _ in range(3000):
        print(*(int(900 * chance.random() ** 4) * 7 + 3 for _ in range(2)))
    for node in range(9000, 9012):
        print(node if node > 9000 else 3, node + 1)
    print(70001, 70002)


def joined_clumps(seed: str) -> None:
    """Two clumps and a long path between them, so levels grow, shrink and grow again."""
    chance = random.Random(int(seed))
    for node in range(20000, 20400):  # Few of the edges that enter these 10 are from seen nodes.
        print(node, 30000 + node % 10)
    for node in range(30000, 30010):
        print(chance.randrange(5000), node)
    for base in (0, 6100):
        for _ in range(15000):
            print(base + chance.randrange(5000), base + chance.randrange(5000))
    for node in range(4999, 6100):
        print(node, node + 1)


def read_graph(path, way):
    leaving = defaultdict(list)
    with open(path) as lines:
        for line in lines:
            start, end = map(int, line.split())
            leaving[start].append(end)
            leaving[end].extend([start] if way == "both" and start != end else [])
    return leaving


def bfs(path, way, source):
    leaving = read_graph(path, way)
    depths, queue = {int(source): 0}, [int(source)]
    for node in queue:
        for other in leaving[node]:
            if other not in depths:
                depths[other] = depths[node] + 1
                queue.append(other)
    for depth, size in Counter(depths.values()).items():
        print(f"level {depth}: {size}")
    print(f"reached {len(depths)} of {len(leaving)} nodes")


def pagerank(path, way):
    leaving = read_graph(path, way)
    ranks = dict.fromkeys(leaving, 1 / len(leaving))
    for _ in range(110):
        stranded = sum(rank for node, rank in ranks.items() if not leaving[node])
        after = dict.fromkeys(leaving, (0.15 + 0.85 * stranded) / len(leaving))
        for node, others in leaving.items():
            for other in others:
                after[other] += 0.85 * ranks[node] / len(others)
        ranks = after
    for node in sorted(ranks, key=ranks.get, reverse=True)[:10]:
        print(f"node {node}: {ranks[node]}")


def save(path, shape, numbers, size):
    """Writes a .npy file, and gives the numbers as it holds them."""
    layout = f"<{len(numbers)}{ {2: 'e', 4: 'f', 8: 'd'}[size] }"
    header = repr({"descr": f"<f{size}", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    data = struct.pack(layout, *numbers)
    with open(path, "wb") as file:
        file.write(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data)
    return struct.unpack(layout, data)


def vectors(*numbers):
    """Writes data.npy and query.npy, and prints the best 32. Row 1 is zero; the last is row 0."""
    rows, width, size = map(int, numbers)
    chance = random.Random(rows)
    data = [0 if i // width == 1 else chance.gauss(0, 1) for i in range((rows - 1) * width)]
    data = save("data.npy", (rows, width), data + data[:width], size)
    query = save("query.npy", (width,), [x + chance.gauss(0, 1) for x in data[:width]], 4)
    cosines = {}
    for row in range(rows):
        vector = data[row * width : (row + 1) * width]
        if any(vector):
            dot = sum(vector[i] * query[i] for i in range(width))
            cosines[row] = dot / math.hypot(*vector) / math.hypot(*query)
    for row in sorted(cosines, key=cosines.get, reverse=True)[:32]:
        print(f"row {row}: {cosines[row]}")


def passages(question):
    """Writes files of one passage each, and prints the best three by BM25."""
    chance = random.Random(1)
    texts = {}
    for number in range(70):
        words = [f"w{int(200 * chance.random() ** 2)}" for _ in range(chance.randrange(5, 90))]
        texts[f"text/{number}"] = words
        with open(f"text/{number}", "w") as file:
            file.write(", ".join(words).title() + ".\r\n")
    mean = sum(map(len, texts.values())) / len(texts)
    scores = Counter()
    for word in question.split():
        holders = [path for path, words in texts.items() if word in words]
        weight = math.log(1 + (len(texts) - len(holders) + 0.5) / (len(holders) + 0.5))
        for path in holders:
            times, length = texts[path].count(word), len(texts[path]) / mean
            scores[path] += weight * times * 2.2 / (times + 1.2 * (0.25 + 0.75 * length))
    for place, (path, score) in enumerate(scores.most_common(3), 1):
        print(f"[{place}] {path}:1 score {score}")


commands = (pi, passages, option, random_edges, joined_clumps, bfs, pagerank, vectors)
{command.__name__: command for command in commands}[sys.argv[1]](*sys.argv[2:])
