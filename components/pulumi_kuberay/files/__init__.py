"""Stack files and manifests: read as Pulumi and kubectl read them, and written so that both agree."""

from .delivered import as_written
from .stack import StackFile, read_stack
from .tree import parse_documents, read_documents
from .writing import dump, dump_all

__all__ = ["StackFile", "as_written", "dump", "dump_all", "parse_documents", "read_documents", "read_stack"]
