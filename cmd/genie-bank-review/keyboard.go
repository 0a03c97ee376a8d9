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

const (
	ctrlC = 3
	ctrlD = 4

	eraseLine = "\r\x1b[K"

	// pollMillis is how long a read may take to notice that its context has ended.
	pollMillis = 100
)

// keyboard reads the terminal, which is raw only while it waits.
type keyboard struct{ asked bool }

// input is stdin until a context ends.
type input struct {
	ctx context.Context //nolint:containedctx // io.Reader has no place for it
}

func (in input) Read(p []byte) (int, error) {
	for in.ctx.Err() == nil {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}, pollMillis)
		if ready > 0 {
			return os.Stdin.Read(p)
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
	return 0, in.ctx.Err()
}

// inRawMode runs f with the terminal raw, and then restores it.
func inRawMode[T any](f func() (T, error)) (result T, err error) {
	state, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		return result, err
	}
	result, err = f()
	return result, errors.Join(err, term.Restore(unix.Stdin, state))
}

// choose waits for one of the keys. Ctrl-C and Ctrl-D are q.
func (k *keyboard) choose(ctx context.Context, prompt, choices string) (byte, error) {
	defer fmt.Print(eraseLine)
	return inRawMode(func() (byte, error) {
		// A key that was held down, or pressed twice, must not decide an entry that nobody has read.
		if k.asked {
			if err := unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH); err != nil {
				return 0, err
			}
		}
		k.asked = true
		fmt.Print(prompt)
		return readChoice(ctx, choices)
	})
}

func readChoice(ctx context.Context, choices string) (byte, error) {
	buf := make([]byte, 64)
	for {
		n, err := input{ctx}.Read(buf)
		if err != nil {
			return 0, err
		}
		if len(strings.TrimRight(string(buf[:n]), "\r\n")) > 1 {
			continue // an arrow key or a paste, either of which has letters in it
		}
		key := byte(unicode.ToLower(rune(buf[0])))
		if key == ctrlC || key == ctrlD {
			return 'q', nil
		}
		if strings.IndexByte(choices, key) >= 0 {
			return key, nil
		}
	}
}

// line reads a line with the usual editing keys. Ctrl-C and Ctrl-D give io.EOF.
func (k *keyboard) line(ctx context.Context, prompt string) (string, error) {
	return inRawMode(func() (string, error) {
		return term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{input{ctx}, os.Stdout}, prompt).ReadLine()
	})
}
