"""Checks the form of a trace, and prints one line for each kind of event with its count."""

import json
import sys
from collections import Counter
from pathlib import Path

counts = Counter()
turns, arrows, calls, last_time, names = {}, {}, {}, {}, {}
indices, tracks = set(), {}
for event in json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")):
    phase, warp, args = event["ph"], event.get("tid"), event.get("args")
    if phase in "BE":
        assert event["ts"] >= last_time.get(warp, 0), event
        last_time[warp] = event["ts"]
    if phase == "B":
        assert warp not in turns, event
        assert all(args["task"] != turn["args"]["task"] for turn in turns.values()), event
        turns[warp] = event
        indices.add(args.get("index"))
    elif phase == "E":
        counts[f"{turns.pop(warp)['name']}: {args['then']}"] += 1
    elif phase == "X":
        names[warp] = (event["name"], args["task"])
    elif phase == "s":
        arrows[event["id"]] = (*names[warp], event["ts"])
    elif phase == "f":
        cause, task, time = arrows.pop(event["id"])
        assert task == turns[warp]["args"]["task"] and time <= event["ts"], event
        counts[f"{cause} of {turns[warp]['name']}"] += 1
    elif phase == "b":
        assert calls.setdefault(event["id2"]["local"], event) is event, event
        assert tracks.setdefault(event["id2"]["local"], event["name"]) == event["name"], event
    elif phase == "e":
        assert calls.pop(event["id2"]["local"])["name"] == event["name"], event
        counts[f"{event['name']} gives {args['result']}"] += 1
    else:
        assert phase == "M", event
assert not turns and not calls, (turns, calls)
for name, count in sorted(counts.items()):
    print(f"{name} = {count}")
print(f"indices = {len(indices - {None})}")
