"""Someone else's TraX tracker, whose box drifts by STEP pixels a frame.

It notes each start in the folder CONTROL. A file there named after a sequence makes it misbehave on the third frame.
"""

import os
import sys
import time
from pathlib import Path

import psutil
import trax

control = Path(os.environ["CONTROL"])
server = trax.Server([trax.Region.RECTANGLE], [trax.Image.PATH], ["color"])
while (request := server.wait()).type != trax.TraxStatus.QUIT:
    sequence = Path(request.image["color"].path()).parents[1].name
    if request.type == trax.TraxStatus.INITIALIZE:
        (x, y, w, h), frame = request.objects[0][0].bounds(), 0
        with (control / "starts").open("a") as starts:
            starts.write(f"{sequence} {os.environ.get('CUDA_VISIBLE_DEVICES')}\n")
    if frame == 2 and (control / f"{sequence}.crash").exists():
        sys.exit("out of film")
    if frame == 2 and (control / f"{sequence}.kill-worker").exists():
        psutil.Process().parent().kill()
    if frame == 2 and (control / f"{sequence}.hang").exists():
        (control / "hanging").touch()
        time.sleep(600)
    properties = {"confidence": 1 / (1 + frame)}
    server.status([(trax.Rectangle.create(x + frame * float(os.environ.get("STEP", 1)), y, w, h), properties)])
    frame += 1
