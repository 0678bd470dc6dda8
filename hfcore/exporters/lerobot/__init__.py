"""Export to LeRobot, versions 3 and 2.1, with a Parquet file and a video for each episode."""
