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

// plain is the same for all the spellings that some reader takes for one key.
func plain(key string) string { return strings.ToLower(strings.ToUpper(separators.Replace(key))) }

// Read refuses a key that is given twice, since readers differ on which value counts.
func Read(data []byte) (Object, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, _ := dec.Token(); !json.Valid(data) || open != json.Delim('{') {
		return nil, errors.New("it is not one JSON object")
	}
	o, seen := Object{}, map[string]bool{}
	for dec.More() {
		token, _ := dec.Token() // it is valid JSON
		key, value := fmt.Sprint(token), json.RawMessage{}
		if err := dec.Decode(&value); err != nil || seen[plain(key)] {
			return nil, errors.New("it has a key twice")
		}
		o[key], seen[plain(key)] = value, true
	}
	return o, nil
}

// Take removes a key in any spelling, and returns its value or nil.
func (o Object) Take(key string) json.RawMessage {
	for spelling, value := range o {
		if plain(spelling) == plain(key) {
			delete(o, spelling)
			return value
		}
	}
	return nil
}
