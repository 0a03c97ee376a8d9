// Package jsonobject reads a JSON object that every other reader would read the same way.
package jsonobject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Object has values that are not looked into.
type Object map[string]json.RawMessage

var separators = strings.NewReplacer("_", "", "-", "")

// fold is the same for all the spellings that some reader takes for one key.
// It goes by way of upper case so that letters such as ſ meet their ASCII forms.
func fold(key string) string { return strings.ToLower(strings.ToUpper(separators.Replace(key))) }

// Read refuses a key that is given twice, since readers differ on which value counts.
func Read(data []byte) (Object, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	first, _ := dec.Token()
	if !json.Valid(data) || first != json.Delim('{') {
		return nil, errors.New("it is not one JSON object")
	}
	o := Object{}
	seen := map[string]bool{}
	for dec.More() {
		token, _ := dec.Token() // it is valid JSON
		key := fmt.Sprint(token)
		folded := fold(key)
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil || seen[folded] {
			return nil, errors.New("it has a key twice")
		}
		o[key] = value
		seen[folded] = true
	}
	return o, nil
}

// Take removes a key in any spelling, and returns its value or nil.
func (o Object) Take(key string) json.RawMessage {
	folded := fold(key)
	for spelling, value := range o {
		if fold(spelling) == folded {
			delete(o, spelling)
			return value
		}
	}
	return nil
}
