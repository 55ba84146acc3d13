"""The Qt panel and its rqt plugin."""
