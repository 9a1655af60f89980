"""A client for a tocopo server. It needs nothing but the standard library.

>>> client = Client("http://127.0.0.1:8080")
>>> for file in client.review([{"path": "a.py", "source": source}], diff=diff)["files"]:
...     print(file["findings"])
"""

from .client import Client, TocopoError
from .types import File, FileReview, Finding, Prediction, ProjectFile, Repair, Review

__all__ = ["Client", "File", "FileReview", "Finding", "Prediction", "ProjectFile", "Repair", "Review", "TocopoError"]
