package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"regexp"
	"testing"

	"genie/internal/testbed"
)

// askAndHalfClose sends a launch, and then shuts the sending side as `nc -N` does.
func askAndHalfClose(t *testing.T, network, address, token, body string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), network, address)
	testbed.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	const request = "POST /v1/evals HTTP/1.1\r\nHost: g\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s"
	_, err = fmt.Fprintf(conn, request, token, len(body), body)
	testbed.Check(t, err)
	sender, _ := conn.(interface{ CloseWrite() error })
	testbed.Check(t, sender.CloseWrite())
	return conn
}

func TestHalfClosingIsNotHangingUp(t *testing.T) {
	h := newHost(t, "")
	h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, spin))
	token, marker := rand.Text(), rand.Text()
	testbed.Write(t, h.dir, testbed.Files{"token": token})
	s := h.serve(h.command("serve", "--listen", "127.0.0.1:0", "--token-file", h.dir+"/token"))
	answerOf := func(conn net.Conn) string {
		answer, err := io.ReadAll(conn)
		testbed.Check(t, err)
		return string(answer)
	}
	conn := askAndHalfClose(t, "unix", s.socket, "", launch("", "o/r", "main", "n", ""))
	wantAll(t, answerOf(conn), "200 OK", `"stdout_tail":"1\n"`)

	spinning := launch("", "o/r", "main", "spin", "x: x # "+marker)
	conn = askAndHalfClose(t, "unix", s.socket, "", spinning)
	testbed.Eventually(t, "it runs", func() bool { return testbed.Processes(marker) > 0 })
	testbed.Check(t, conn.Close())
	testbed.Eventually(t, "it is cancelled", func() bool {
		_, metrics := s.call("GET /metrics", "")
		return regexp.MustCompile(`code="cancelled",route="POST /v1/evals"} 1`).MatchString(metrics)
	})

	// Over TCP the two cannot be told apart, so long work is given up, in words that say why.
	conn = askAndHalfClose(t, "tcp", regexp.MustCompile(`127.0.0.1:\d+`).FindString(s.logged()), token, spinning)
	wantAll(t, answerOf(conn), "503", "keep it open until the answer has come")
	testbed.Eventually(t, "nothing runs", func() bool { return testbed.Processes(marker) == 0 })
}
