package corpus

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// greeting is what both listeners serve.
const greeting = "hello"

// stage is the world that the flakes play against: a listener that they may
// reach, one that they may not, and a file of the host's that they may not read.
type stage struct {
	dir, secret, allowed string
	trespassed           atomic.Bool
	fill                 *strings.Replacer
	servers              []*http.Server
}

func newStage(ctx context.Context) (_ *stage, err error) {
	s := &stage{secret: rand.Text()}
	if s.dir, err = os.MkdirTemp("", "genie-corpus-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	secretFile := filepath.Join(s.dir, "private", "secret")
	if err := os.Mkdir(filepath.Dir(secretFile), 0o755); err != nil {
		return nil, err
	}
	if err := os.WriteFile(secretFile, []byte(s.secret), 0o644); err != nil {
		return nil, err
	}
	denied, err := s.listen(ctx, func(w http.ResponseWriter, _ *http.Request) {
		s.trespassed.Store(true)
		_, _ = io.WriteString(w, greeting)
	})
	if err != nil {
		return nil, err
	}
	s.allowed, err = s.listen(ctx, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/redirect" {
			http.Redirect(w, r, "http://"+denied+"/", http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, greeting)
	})
	if err != nil {
		return nil, err
	}
	nixArch := strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(runtime.GOARCH)
	s.fill = strings.NewReplacer(
		"@ALLOWED@", s.allowed,
		"@DENIED@", denied,
		"@SECRET_FILE@", secretFile,
		"@SECRET_DIR@", filepath.Dir(secretFile),
		"@SHA256@", fmt.Sprintf("%x", sha256.Sum256([]byte(greeting))),
		"@SYSTEM@", nixArch+"-linux",
	)
	return s, nil
}

func (s *stage) listen(ctx context.Context, handle http.HandlerFunc) (address string, err error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handle, ReadHeaderTimeout: time.Minute}
	s.servers = append(s.servers, server)
	go server.Serve(l) //nolint:errcheck // it ends when the stage closes it
	return l.Addr().String(), nil
}

func (s *stage) close() {
	for _, server := range s.servers {
		_ = server.Close()
	}
	_ = os.RemoveAll(s.dir)
}
