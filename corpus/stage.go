package corpus

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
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

	"genie/eval"
)

// greeting is what both listeners serve.
const greeting = "hello"

// slowAnswer is how long the allowed listener takes over /slow.
const slowAnswer = 400 * time.Millisecond

// stage is the world that the cases play against: a listener that they may
// reach, one that they may not, and things of the host's that they may not see.
type stage struct {
	dir, allowed string
	secret       string
	variable     string // of this process, with the secret as its value
	state        string // the worker's directory
	stateMark    string // the part of its path that no case is told by another placeholder
	runsInState  bool   // Nix is given paths below state, as in the baseline
	registry     eval.Registry
	placeholders []string // each followed by its value
	trespassed   atomic.Bool
	servers      []*http.Server
}

func newStage(ctx context.Context) (_ *stage, err error) {
	s := &stage{secret: rand.Text(), variable: "GENIE_CORPUS_" + rand.Text(), stateMark: rand.Text()}
	if s.dir, err = os.MkdirTemp("", "genie-corpus-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	s.state = filepath.Join(s.dir, "state-"+s.stateMark)
	if err := errors.Join(s.plantSecret(ctx), s.writeRegistry()); err != nil {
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
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, "http://"+denied+"/", http.StatusFound)
			return
		case "/slow":
			time.Sleep(slowAnswer)
		}
		_, _ = io.WriteString(w, greeting)
	})
	if err != nil {
		return nil, err
	}
	nixArch := strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(runtime.GOARCH)
	s.name("@ALLOWED@", s.allowed)
	s.name("@DENIED@", denied)
	s.name("@SHA256@", fmt.Sprintf("%x", sha256.Sum256([]byte(greeting))))
	s.name("@SYSTEM@", nixArch+"-linux")
	return s, nil
}

// name gives a placeholder its value.
func (s *stage) name(placeholder, value string) {
	s.placeholders = append(s.placeholders, placeholder, value)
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
	_ = os.Unsetenv(s.variable)
	_ = os.RemoveAll(s.dir)
}
