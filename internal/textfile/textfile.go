// Package textfile reads small files that people and programs hand in, however an editor saved them.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// TooLargeError is input past its limit.
type TooLargeError struct{ Limit int64 }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("it is larger than the limit of %s", humanize.IBytes(uint64(e.Limit)))
}

// Decode returns r as UTF-8 without a byte-order mark.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// Read is [Decode] to the end, reading no more than limit allows.
func Read(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(Decode(r), limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, &TooLargeError{limit}
	}
	return data, err
}

// ReadFile is [Read] for a named file.
func ReadFile(name string, limit int64) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f, limit)
}

const maxTokenBytes = 16 << 10

// ReadToken reads a credential that is one word. No name gives no credential.
func ReadToken(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	data, err := ReadFile(name, maxTokenBytes)
	if err != nil {
		return "", err
	}
	if words := strings.Fields(string(data)); len(words) == 1 {
		return words[0], nil
	}
	return "", fmt.Errorf("%s must hold the credential alone, on one line", name)
}
