package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// keyboard reads the terminal, which is raw only while it waits.
type keyboard struct{ asked bool }

// input is stdin until a context ends.
type input struct {
	ctx context.Context //nolint:containedctx // io.Reader has no place for it
}

func (in input) Read(p []byte) (int, error) {
	for in.ctx.Err() == nil {
		if n, err := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, 100); n > 0 {
			return os.Stdin.Read(p)
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
	return 0, in.ctx.Err()
}

func raw[T any](f func() (T, error)) (result T, err error) {
	state, err := term.MakeRaw(0)
	if err != nil {
		return result, err
	}
	result, err = f()
	return result, errors.Join(err, term.Restore(0, state))
}

// choose waits for one of the keys. Ctrl-C and Ctrl-D are q.
func (k *keyboard) choose(ctx context.Context, prompt, choices string) (byte, error) {
	defer fmt.Print("\r\x1b[K")
	return raw(func() (byte, error) {
		// A key that was held down, or pressed twice, must not decide an entry that nobody has read.
		if k.asked {
			if err := unix.IoctlSetInt(0, unix.TCFLSH, unix.TCIFLUSH); err != nil {
				return 0, err
			}
		}
		k.asked = true
		fmt.Print(prompt)
		for buf := make([]byte, 64); ; {
			n, err := input{ctx}.Read(buf)
			switch key := byte(unicode.ToLower(rune(buf[0]))); {
			case err != nil:
				return 0, err
			case len(strings.TrimRight(string(buf[:n]), "\r\n")) > 1:
				// An arrow key or a paste, either of which has letters in it.
			case key == 3 || key == 4:
				return 'q', nil
			case strings.IndexByte(choices, key) >= 0:
				return key, nil
			}
		}
	})
}

// line reads a line with the usual editing keys. Ctrl-C and Ctrl-D give io.EOF.
func (k *keyboard) line(ctx context.Context, prompt string) (string, error) {
	return raw(func() (string, error) {
		return term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{input{ctx}, os.Stdout}, prompt).ReadLine()
	})
}
