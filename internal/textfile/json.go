package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"
)

// ReadJSON reads exactly one JSON object with no unknown field. Its errors speak of JSON, not of Go.
func ReadJSON[T any](r io.Reader, limit int64, into *T) error {
	data, err := Read(r, limit)
	if err != nil {
		return err
	}
	// The decoder would silently replace such bytes.
	if !utf8.Valid(data) {
		return errors.New("it is not UTF-8; save it as UTF-8")
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(into); err != nil {
		return reword(err, data)
	}
	if len(bytes.TrimSpace(data[dec.InputOffset():])) > 0 {
		return errors.New("there is more after the JSON object; give one at a time")
	}
	return nil
}

// embedded is the name of a Go struct in a field's path, where the JSON has none.
var embedded = regexp.MustCompile(`\b[A-Z]\w*\.`)

// reword puts an error from decoding data in JSON's terms.
func reword(err error, data []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return fmt.Errorf("it is not JSON: line %d: %w", line, err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return errors.New("it must be a JSON object")
		}
		field := embedded.ReplaceAllString(wrong.Field, "")
		return fmt.Errorf("%s must be %s, not a JSON %s", field, describe(wrong.Type), wrong.Value)
	}
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is not JSON: it ends too soon")
	}
	return fmt.Errorf("%.200s", strings.TrimPrefix(err.Error(), "json: "))
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a number"
	}
}
