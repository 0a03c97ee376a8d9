#!/bin/sh
# Takes one thread from its first message to the archive.
#
#   thread.sh SOCKET [REPO] [ATTR]
set -eu
socket=$1 repo=${2:-numtide/flake-utils} attr=${3:-lib.defaultSystems}
thread='$abc:example.org'

post() { curl -sS --fail-with-body --unix-socket "$socket" "http://genie$1" --json "$2"; }

post "/v1/threads/$thread/events" '{"kind": "message", "sender": "@asker:example.org", "text": "Which systems are the default?"}'
post /v1/memory/recall '{"query": "default systems"}'
post /v1/evals '{"thread": "'"$thread"'", "request": {"repo": "'"$repo"'", "attr": "'"$attr"'"}}'
post "/v1/threads/$thread/events" '{"kind": "message", "role": "genie", "text": "Linux and macOS, on x86_64 and aarch64."}'
post "/v1/threads/$thread/close" '{"accepted": true}'
