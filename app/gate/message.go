package gate

import (
	"encoding/json"
	"errors"

	"genie/internal/jsonobject"
)

// MaxMessageBytes limits one line, which may carry images.
const MaxMessageBytes = 64 << 20

type object = jsonobject.Object

// message is one line of JSON-RPC.
// A request has an id and a method, a notification only a method, and an answer only an id.
type message struct {
	id, params json.RawMessage
	method     string
	rest       object
}

func readMessage(line []byte) (m message, err error) {
	if m.rest, err = jsonobject.Read(line); err != nil {
		return m, err
	}
	m.id = m.rest.Take("id")
	m.params = m.rest.Take("params")
	if method := m.rest.Take("method"); method != nil {
		if err := json.Unmarshal(method, &m.method); err != nil {
			return m, errors.New("its method is not a string")
		}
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
	failure := object{"code": []byte(invalidRequest), "message": encode("genie-worker gate: " + why)}
	return m.answer("error", encode(failure))
}
