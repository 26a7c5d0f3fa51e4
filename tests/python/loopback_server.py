"""What the tests' HTTP servers share."""

import http.server
import threading


class LoopbackServer(http.server.ThreadingHTTPServer):
    """A context manager that serves at `uri`, on a free port of 127.0.0.1."""

    request_queue_size = 512

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.uri = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
