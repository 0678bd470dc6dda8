"""Print, as JSON, what nuscenes-devkit sees in a dataset. It runs in the devkit's environment."""

import json
import sys


def main(root):
    from nuscenes.nuscenes import NuScenes
    from nuscenes.utils.data_classes import LidarPointCloud
    from nuscenes.utils.geometry_utils import BoxVisibility, points_in_box

    dataset, samples = NuScenes("v1.0-trainval", root, verbose=False), []
    for scene in dataset.scene:
        token = scene["first_sample_token"]
        while token:
            sample, seen = dataset.get("sample", token), {}
            for channel, data in sample["data"].items():
                path, boxes, _ = dataset.get_sample_data(data, BoxVisibility.NONE)
                is_lidar = channel.startswith("LIDAR")
                points = LidarPointCloud.from_file(path).points[:3] if is_lidar else None
                seen[channel] = [
                    {
                        "label": box.name,
                        "corners": box.corners().T.tolist(),
                        "points": int(points_in_box(box, points).sum()) if is_lidar else None,
                        "stated": dataset.get("sample_annotation", box.token)["num_lidar_pts"],
                    }
                    for box in boxes
                ]
            samples.append(seen)
            token = sample["next"]
    json.dump(samples, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
