"""Small LeRobot datasets of versions 2 and 3."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from support.video_files import write_video

CAMERA = "observation.images.top"
ACTION = {"dtype": "float32", "shape": [2], "names": {"motors": ["pan", "lift"]}}
VIDEO = {"dtype": "video", "shape": [48, 64, 3]}


def put(path, columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=7)


def rows(episodes, length, late=0):
    steps = np.tile(np.arange(length), len(episodes))
    return {
        "action": [[float(n), 0.0] for n in range(len(steps))],
        "timestamp": ((steps + late) / 30).astype("f4"),
        "episode_index": np.repeat(episodes, length),
        "task_index": np.zeros(len(steps), int),
    }


def describe(root, version, camera, **paths):
    (root / "meta").mkdir(exist_ok=True)
    info = {"codebase_version": version, "fps": 30, "robot_type": "arm", "chunks_size": 1000}
    info["features"] = {"action": ACTION, CAMERA: camera, "timestamp": {"dtype": "float32"}}
    (root / "meta/info.json").write_text(json.dumps(info | paths))


def version_2(root, frames=10, late=0):
    data = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    videos = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    describe(root, "v2.1", VIDEO, data_path=data, video_path=videos)
    (root / "meta/tasks.jsonl").write_text('{"task_index": 0, "task": "stack"}\n')
    for n in (0, 1):
        put(root / data.format(episode_chunk=0, episode_index=n), rows([n], 10, late))
    write_video(
        root / videos.format(episode_chunk=0, episode_index=0, video_key=CAMERA), range(frames)
    )
    return root


def version_3(root, camera, episodes, length, columns=None):
    root.mkdir(exist_ok=True)
    data = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    videos = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    describe(root, "v3.0", camera, data_path=data, video_path=videos)
    numbers = np.arange(episodes)
    put(root / "data/chunk-000/file-000.parquet", rows(numbers, length) | (columns or {}))
    put(root / "meta/tasks.parquet", {"task_index": [0], "__index_level_0__": ["pour"]})
    starts = (np.arange(episodes + 1) * length / 30).astype("f4")
    spans = {
        f"videos/{CAMERA}/from_timestamp": starts[:-1],
        f"videos/{CAMERA}/to_timestamp": starts[1:],
    }
    put(root / "meta/episodes/chunk-000/file-000.parquet", {"episode_index": numbers} | spans)
    return root
