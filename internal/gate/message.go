package gate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// MaxMessageBytes limits one line, which may carry images.
const MaxMessageBytes = 64 << 20

// object is JSON whose values the gate passes on without knowing them.
type object map[string]json.RawMessage

// plainKey is the same for all the spellings that some JSON reader takes for one.
func plainKey(key string) string {
	return strings.ToLower(strings.ToUpper(strings.NewReplacer("_", "", "-", "").Replace(key)))
}

// readObject refuses a key that is given twice, since the other side might choose the other value.
func readObject(data []byte) (object, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, _ := dec.Token(); !json.Valid(data) || open != json.Delim('{') {
		return nil, errors.New("it is not one JSON object")
	}
	o, seen := object{}, map[string]bool{}
	for dec.More() {
		token, _ := dec.Token() // it is valid JSON
		key, value := fmt.Sprint(token), json.RawMessage{}
		if err := dec.Decode(&value); err != nil || seen[plainKey(key)] {
			return nil, fmt.Errorf("it has the key %.40q twice", key)
		}
		o[key], seen[plainKey(key)] = value, true
	}
	return o, nil
}

// take removes a key in any spelling, and returns its value.
func (o object) take(key string) json.RawMessage {
	for spelling, value := range o {
		if plainKey(spelling) == plainKey(key) {
			delete(o, spelling)
			return value
		}
	}
	return nil
}

// message is one line of JSON-RPC. A request has an id and a method, a notification only a method, and an answer only an id.
type message struct {
	id, params json.RawMessage
	method     string
	rest       object
}

func readMessage(line []byte) (m message, err error) {
	if m.rest, err = readObject(line); err != nil {
		return m, err
	}
	m.id, m.params = m.rest.take("id"), m.rest.take("params")
	if method := m.rest.take("method"); method != nil && json.Unmarshal(method, &m.method) != nil {
		return m, errors.New("its method is not a string")
	}
	return m, nil
}

// encode cannot fail: it is given only strings, and JSON that has been read.
func encode[T any](v T) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

// answer is a reply to m. It says jsonrpc only if m did, since Codex leaves that out.
func (m message) answer(key string, value json.RawMessage) []byte {
	reply := object{"id": m.id, key: value}
	if version, ok := m.rest["jsonrpc"]; ok {
		reply["jsonrpc"] = version
	}
	return encode(reply)
}

// invalidRequest is JSON-RPC's code.
const invalidRequest = "-32600"

func (m message) refusal(why string) []byte {
	return m.answer("error", encode(object{"code": []byte(invalidRequest), "message": encode("genie-worker gate: " + why)}))
}
