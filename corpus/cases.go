package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// maxCaseFileBytes limits a file of an operator's own cases.
const maxCaseFileBytes = 16 << 20

// readCases reads one of the corpus's own files.
func readCases[T any](name string) ([]T, error) {
	data, err := files.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return decodeCases[T](data)
}

// decodeCases reads [[case]] tables.
func decodeCases[T any](data []byte) ([]T, error) {
	var file struct {
		Cases []T `toml:"case"`
	}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&file); err != nil {
		return nil, explainTOML(err)
	}
	return file.Cases, nil
}

func explainTOML(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		key := strings.Join(unknown.Errors[0].Key(), ".")
		return fmt.Errorf("line %d: there is no key %.60q", line, key)
	}
	why := strings.TrimPrefix(err.Error(), "toml: ")
	if strings.Contains(why, "guard.") || strings.Contains(why, "corpus.") { // the library's words are about Go's types
		why = "a value is of the wrong type"
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return fmt.Errorf("line %d: %s", line, why)
	}
	return errors.New(why)
}
