"""LangChain's own tests of a vector store, synchronous and asynchronous."""

import pytest
from langchain_tests.integration_tests import VectorStoreIntegrationTests

from lakesift.langchain import LakesiftVectorStore


class TestLocal(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, tmp_path):
        return LakesiftVectorStore(tmp_path / "store", self.get_embeddings())


class TestOnS3(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, minio):
        return LakesiftVectorStore(minio.new_uri(), self.get_embeddings(), storage=minio.storage)
