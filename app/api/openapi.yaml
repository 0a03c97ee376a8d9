openapi: 3.0.3
info:
  title: genie-worker
  version: "1"
  description: >-
    JSON over a Unix socket, or over TCP with a bearer token. A thread's id is percent-encoded in a path.
    Answers may gain fields; requests may have no unknown ones.
    A POST whose Accept is application/x-ndjson alone gets, in place of its JSON, one StreamEvent on each line.
security: [{}, {bearer: []}]

paths:
  /v1/evals:
    post:
      summary: Evaluate a flake, a file, a configuration or an expression
      description: The answer is 200 whatever the code did, so read ok. Hanging up cancels the evaluation.
      parameters:
        - {name: Cache-Control, in: header, description: Evaluate even if the thread has the result., schema: {type: string, enum: [no-cache]}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Launch"}}}}
      responses:
        "200": {description: The report, content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}, application/x-ndjson: {}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/memory/proposals:
    post:
      summary: Queue a memory for the owner's review
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Proposal"}}}}
      responses:
        "200":
          description: It is pending, or it was refused and not kept
          content:
            application/json:
              schema:
                type: object
                required: [id, status]
                properties:
                  id: {type: string}
                  status: {type: string, enum: [pending, refused]}
                  refusals:
                    type: array
                    items: {type: object, required: [rule, field], properties: {rule: {type: string}, field: {type: string}, line: {type: integer, description: "Within the field, from 1."}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/memory/recall:
    post:
      summary: Find approved memories
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [query]
              properties:
                query: {type: string, description: "A question, an error or a whole paste, of at most 64 KiB."}
                limit: {type: integer, minimum: 1, maximum: 50, default: 5}
                min_score: {type: number, minimum: 0, maximum: 1, default: 0.5, description: A lower one also returns weaker matches.}
      responses:
        "200":
          description: The most relevant first
          content:
            application/json:
              schema:
                type: object
                required: [results, index]
                properties:
                  index: {type: string, enum: [embedded, hindsight]}
                  notice: {type: string}
                  results:
                    type: array
                    items:
                      type: object
                      required: [document_id, text, approved_by, approved_at, record]
                      properties:
                        document_id: {type: string}
                        score: {type: number, description: "How well it matches, from 0 to 1."}
                        text: {type: string}
                        approved_by: {type: string}
                        approved_at: {type: string, format: date-time}
                        record: {type: integer}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads:
    get:
      summary: List the threads, 500 at a time
      parameters: [{name: after, in: query, description: The previous answer's next., schema: {type: string}}]
      responses:
        "200":
          description: In order of id
          content:
            application/json:
              schema:
                type: object
                required: [threads]
                properties: {threads: {type: array, items: {$ref: "#/components/schemas/Thread"}}, next: {type: string}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}:
    parameters: [{$ref: "#/components/parameters/Thread"}]
    get:
      summary: Read a transcript, in the form in which it is archived
      responses:
        "200":
          description: The transcript
          content:
            application/json:
              schema:
                type: object
                required: [format, thread, events]
                properties:
                  format: {type: integer}
                  thread: {$ref: "#/components/schemas/Thread"}
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/events:
    parameters: [{$ref: "#/components/parameters/Thread"}]
    post:
      summary: Record a message, a guard's verdict, an escalation package or a broker's action
      description: Any event creates the thread. Only a message resumes a closed one, or replays a collected one.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}}
      responses:
        "200": {description: It is on the disk, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/guard/in:
    parameters: [{$ref: "#/components/parameters/Thread"}]
    post:
      summary: Review text before a model reads it, and record the verdict
      description: With no verdict the answer is 503 guard_unavailable, and the text must go no further.
      requestBody: {$ref: "#/components/requestBodies/Review"}
      responses:
        "200": {description: "allow, rewrite or reject", content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/guard/out:
    parameters: [{$ref: "#/components/parameters/Thread"}]
    post:
      summary: Review a draft before it is posted, and record the verdict
      description: With no verdict the answer is 503 guard_unavailable, and the draft must be withheld.
      requestBody: {$ref: "#/components/requestBodies/Review"}
      responses:
        "200": {description: allow or block, content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/close:
    parameters: [{$ref: "#/components/parameters/Thread"}]
    post:
      summary: Close a thread, end its evaluations and archive it
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                accepted: {type: boolean, description: The asker accepted the answer.}
                answer: {type: integer, description: The seq of the accepted reply. The default is the last reply. With accepted false it is refused.}
      responses:
        "200": {description: It is closed. A failed upload is retried. The summary is made afterwards; read the thread to learn what became of it., content: {application/json: {schema: {$ref: "#/components/schemas/Thread"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/broker:
    parameters: [{$ref: "#/components/parameters/Thread"}]
    post:
      summary: Ask permission to publish one gist or pull request
      description: It is counted and recorded. Past the cap for any 24 hours the answer is 429.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [action]
              properties:
                action: {type: string, enum: [gist, pull_request]}
                id: {type: string, description: A retry with the same one is not counted again.}
                text: {type: string}
      responses:
        "200": {description: Granted, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/checkouts:
    parameters: [{$ref: "#/components/parameters/Thread"}]
    post:
      summary: Clone one commit, or pasted files, into the thread's checkouts
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                repo: {type: string, description: "A git repository: owner/name on GitHub, a link as a browser shows it, a flake reference, or a name in eval.registry. A link to a folder or file clones the whole repository."}
                rev: {type: string, description: "If left out, the one that repo names, or its default branch."}
                files: {type: object, additionalProperties: {type: string}, maxProperties: 500, description: "In place of repo: texts by their paths, which become the checkout's one commit."}
                subdir: {type: string, description: "If left out, the repository's name, or pasted."}
                sender: {$ref: "#/components/schemas/Sender"}
                sender_tier: {$ref: "#/components/schemas/Tier"}
      responses:
        "200":
          description: The checkout
          content:
            application/json:
              schema:
                type: object
                required: [worktreeSubdir, rev, path]
                properties: {worktreeSubdir: {type: string}, rev: {type: string}, path: {type: string, description: On the worker's host.}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/files/{path}:
    parameters:
      - {$ref: "#/components/parameters/Thread"}
      - {name: path, in: path, required: true, description: Below the thread's checkouts. It may have slashes., schema: {type: string}}
    get:
      summary: Read a file in a checkout, or list a folder, 1000 entries at a time
      description: An empty path lists the checkouts themselves.
      parameters: [{name: after, in: query, description: The previous listing's next., schema: {type: string}}]
      responses:
        "200":
          description: A file's bytes, or a folder's entries in order of name
          content:
            application/octet-stream: {schema: {type: string, format: binary}}
            application/json:
              schema:
                type: object
                required: [entries]
                properties:
                  next: {type: string}
                  entries:
                    type: array
                    items:
                      type: object
                      required: [name, type]
                      properties:
                        name: {type: string}
                        type: {type: string, enum: [file, folder, link, other]}
                        bytes: {type: integer, description: Of a file.}
        default: {$ref: "#/components/responses/Problem"}
    put:
      summary: Write a file in a checkout
      description: It makes the folders on the way, and creates or resumes the thread.
      parameters: [{$ref: "#/components/parameters/Sender"}]
      requestBody: {content: {"*/*": {}}}
      responses:
        "204": {description: Written}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Remove a file, a folder or a whole checkout
      parameters: [{$ref: "#/components/parameters/Sender"}]
      responses:
        "204": {description: Removed}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/list:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: List a folder of the checkouts or of an input
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                path: {type: string, description: "The top if left out."}
                glob: {type: string, description: "Only paths that end so, at any depth."}
                depth: {type: integer, description: "How many levels. The default is 1, or all with glob."}
                offset: {type: integer, description: "The next of an earlier answer."}
                input: {type: string, description: "Look inside this input of the flake, at its locked revision; path then starts at the input's top. self is the source itself. With no worktreeSubdir or repo, a name in eval.registry."}
                worktreeSubdir: {type: string}
                repo: {type: string}
                rev: {type: string}
                overrides: {type: object, additionalProperties: {type: string}}
                update: {type: array, items: {type: string}}
      responses:
        "200":
          description: In order of path
          content:
            application/json:
              schema:
                type: object
                required: [entries]
                properties:
                  entries: {type: array, items: {$ref: "#/components/schemas/TreeEntry"}}
                  next: {type: integer}
                  note: {type: string}
                  input: {$ref: "#/components/schemas/ShownInput"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/read:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: Read lines of a file in the checkouts or in an input
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {type: string}
                from: {type: integer, description: "The first line, counted from 1."}
                to: {type: integer, description: "The last line."}
                column: {type: integer, description: "Show the line from alone, from this byte on."}
                input: {type: string, description: "Look inside this input of the flake, at its locked revision; path then starts at the input's top. self is the source itself. With no worktreeSubdir or repo, a name in eval.registry."}
                worktreeSubdir: {type: string}
                repo: {type: string}
                rev: {type: string}
                overrides: {type: object, additionalProperties: {type: string}}
                update: {type: array, items: {type: string}}
      responses:
        "200":
          description: As much of the range as fits
          content:
            application/json:
              schema:
                type: object
                required: [path, text, total_lines]
                properties:
                  path: {type: string, description: "With its links followed."}
                  text: {type: string, description: "Each line is a number, a tab and the text."}
                  total_lines: {type: integer}
                  next: {type: integer, description: "The from to ask for."}
                  note: {type: string}
                  input: {$ref: "#/components/schemas/ShownInput"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/search:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: Find lines in the checkouts or in an input
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [pattern]
              properties:
                pattern: {type: string, description: "RE2, matched within each line."}
                path: {type: string}
                glob: {type: string}
                literal: {type: boolean}
                ignore_case: {type: boolean}
                context: {type: integer, minimum: 0, maximum: 10}
                names_only: {type: boolean}
                resume: {type: string, description: "The next of an earlier answer."}
                input: {type: string, description: "Look inside this input of the flake, at its locked revision; path then starts at the input's top. self is the source itself. With no worktreeSubdir or repo, a name in eval.registry."}
                worktreeSubdir: {type: string}
                repo: {type: string}
                rev: {type: string}
                overrides: {type: object, additionalProperties: {type: string}}
                update: {type: array, items: {type: string}}
      responses:
        "200":
          description: The matches up to the first limit that is reached
          content:
            application/json:
              schema:
                type: object
                required: [text, matches, files_searched]
                properties:
                  text: {type: string, description: "path:line:text for a match, and path-line-text around it."}
                  matches: {type: integer}
                  files_searched: {type: integer}
                  next: {type: string}
                  note: {type: string}
                  input: {$ref: "#/components/schemas/ShownInput"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/write:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: Create or replace a text file
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path, content]
              properties:
                path: {type: string}
                content: {type: string}
                executable: {type: boolean, description: "The mode stays if left out."}
                original: {type: boolean, description: "Outside a clone, whether this is the asker's own text, which diff compares with. By default a new file is, until the first change."}
      responses:
        "200":
          description: Written
          content:
            application/json:
              schema:
                type: object
                required: [path, bytes, original]
                properties:
                  path: {type: string}
                  bytes: {type: integer}
                  original: {type: boolean}
                  note: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/edit:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: Replace exact text in a file
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path, old, new]
              properties:
                path: {type: string}
                old: {type: string}
                new: {type: string}
                all: {type: boolean, description: "Replace every match. Otherwise there must be exactly one."}
      responses:
        "200":
          description: Edited
          content:
            application/json:
              schema:
                type: object
                required: [path, replaced, text]
                properties:
                  path: {type: string}
                  replaced: {type: integer}
                  text: {type: string, description: "Numbered lines around the first replacement."}
                  note: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/remove:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: Remove a file, a folder or a whole checkout
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {type: string}
      responses:
        "200":
          description: Removed
          content:
            application/json:
              schema:
                type: object
                required: [removed]
                properties:
                  removed: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/diff:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: Give a checkout's changes as a patch for git apply
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                path: {type: string, description: "The only checkout if left out."}
                repo: {type: string, description: "With rev, gives what that commit changed, and not the thread's patch."}
                rev: {type: string}
                offset: {type: integer, description: "The next of an earlier answer."}
      responses:
        "200":
          description: The patch, or a page of it
          content:
            application/json:
              schema:
                type: object
                required: [top, patch, total_bytes]
                properties:
                  top: {type: string, description: "The folder that the patch's paths start at."}
                  base: {type: string, description: "The commit that it applies to."}
                  patch: {type: string}
                  total_bytes: {type: integer}
                  next: {type: integer}
                  left_out: {type: array, items: {type: string}, description: "Changed too, but outside path."}
                  askers_own: {type: array, items: {type: string}, description: "Written outside a clone, taken for the asker's original, and unchanged."}
                  note: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/log:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: List the commits that changed a path of a clone
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                path: {type: string, description: "The only checkout if left out."}
                limit: {type: integer, minimum: 1, maximum: 100, default: 20}
                offset: {type: integer, description: "The next of an earlier answer."}
      responses:
        "200":
          description: The newest first
          content:
            application/json:
              schema:
                type: object
                required: [commits]
                properties:
                  commits: {type: array, items: {$ref: "#/components/schemas/Commit"}}
                  next: {type: integer}
                  note: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/blame:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: Give the commit that last changed each line of a file in a clone
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {type: string}
                from: {type: integer}
                to: {type: integer}
      responses:
        "200":
          description: Runs of lines, in order
          content:
            application/json:
              schema:
                type: object
                required: [path, runs]
                properties:
                  path: {type: string}
                  runs: {type: array, items: {$ref: "#/components/schemas/BlamedLines"}}
                  next: {type: integer, description: "The from to ask for."}
                  note: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/compare:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: Evaluate an attribute twice, and say what differs
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                repo: {$ref: "#/components/schemas/Launch/properties/request/properties/repo"}
                rev: {$ref: "#/components/schemas/Launch/properties/request/properties/rev"}
                worktreeSubdir: {$ref: "#/components/schemas/Launch/properties/request/properties/worktreeSubdir"}
                files: {$ref: "#/components/schemas/Launch/properties/request/properties/files"}
                expr: {$ref: "#/components/schemas/Launch/properties/request/properties/expr"}
                file: {$ref: "#/components/schemas/Launch/properties/request/properties/file"}
                module: {$ref: "#/components/schemas/Launch/properties/request/properties/module"}
                attr: {$ref: "#/components/schemas/Launch/properties/request/properties/attr"}
                apply: {$ref: "#/components/schemas/Launch/properties/request/properties/apply"}
                system: {$ref: "#/components/schemas/Launch/properties/request/properties/system"}
                overrides: {$ref: "#/components/schemas/Launch/properties/request/properties/overrides"}
                update: {$ref: "#/components/schemas/Launch/properties/request/properties/update"}
                secrets: {$ref: "#/components/schemas/Launch/properties/request/properties/secrets"}
                features: {$ref: "#/components/schemas/Launch/properties/request/properties/features"}
                from: {type: string, description: "The revision before. With neither revision, the sides are without and with the request's changes, or else the checkout's edits."}
                to: {type: string}
                input: {type: string, description: "The revisions are this input's, and not the source's."}
                both: {type: array, items: {type: string}, description: "The pasted paths and changed inputs that belong to both sides."}
      responses:
        "200": {description: The answer, content: {application/json: {schema: {$ref: "#/components/schemas/Comparison"}}, application/x-ndjson: {}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/threads/{id}/tools/bisect:
    parameters: [{$ref: "#/components/parameters/Thread"}, {$ref: "#/components/parameters/Sender"}, {$ref: "#/components/parameters/SenderTier"}]
    post:
      summary: Find the first bad commit of the source or of an input
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                repo: {$ref: "#/components/schemas/Launch/properties/request/properties/repo"}
                rev: {$ref: "#/components/schemas/Launch/properties/request/properties/rev"}
                worktreeSubdir: {$ref: "#/components/schemas/Launch/properties/request/properties/worktreeSubdir"}
                files: {$ref: "#/components/schemas/Launch/properties/request/properties/files"}
                expr: {$ref: "#/components/schemas/Launch/properties/request/properties/expr"}
                file: {$ref: "#/components/schemas/Launch/properties/request/properties/file"}
                module: {$ref: "#/components/schemas/Launch/properties/request/properties/module"}
                attr: {$ref: "#/components/schemas/Launch/properties/request/properties/attr"}
                apply: {$ref: "#/components/schemas/Launch/properties/request/properties/apply"}
                system: {$ref: "#/components/schemas/Launch/properties/request/properties/system"}
                overrides: {$ref: "#/components/schemas/Launch/properties/request/properties/overrides"}
                update: {$ref: "#/components/schemas/Launch/properties/request/properties/update"}
                secrets: {$ref: "#/components/schemas/Launch/properties/request/properties/secrets"}
                features: {$ref: "#/components/schemas/Launch/properties/request/properties/features"}
                good: {type: string}
                bad: {type: string}
                input: {type: string, description: "The revisions are this input's, and not the source's."}
                max_evaluations: {type: integer, minimum: 2, maximum: 40}
      responses:
        "200": {description: The answer, content: {application/json: {schema: {$ref: "#/components/schemas/Bisection"}}, application/x-ndjson: {}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/turns:
    post:
      summary: Wait for an answering slot, and hold it until hanging up
      requestBody: {content: {application/json: {schema: {type: object, properties: {thread: {type: string}}}}}}
      responses:
        "200":
          description: One TurnEvent on each line. The stream ends after expert, escalate and stopping.
          content: {application/x-ndjson: {}}
        default: {$ref: "#/components/responses/Problem"}

  /healthz:
    get:
      summary: Tell whether the state can be read and written
      responses:
        "200": {description: It can, content: {application/json: {schema: {type: object, required: [status], properties: {status: {type: string, enum: [ok]}}}}}}
        default: {$ref: "#/components/responses/Problem"}

  /metrics:
    get:
      summary: Give Prometheus metrics
      responses:
        "200": {description: The metrics, content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/openapi.yaml:
    get:
      summary: Give this description
      responses:
        "200": {description: The description, content: {application/yaml: {}}}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  parameters:
    Thread: {name: id, in: path, required: true, schema: {type: string, maxLength: 255}, example: "$abc:example.org"}
    Sender: {name: sender, in: query, schema: {$ref: "#/components/schemas/Sender"}}
    SenderTier: {name: sender_tier, in: query, description: The default is public., schema: {$ref: "#/components/schemas/Tier"}}
  requestBodies:
    Review:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [text]
            properties:
              text: {type: string, description: At most 64 KiB.}
              source: {type: string, enum: [message, eval, web], default: message, description: "For guard-in: where the text is from. With eval or web, the thread's tier changes only if sender_tier is given."}
              history:
                type: array
                items:
                  oneOf:
                    - {type: string, description: A message of the asker's.}
                    - type: object
                      required: [text]
                      properties:
                        text: {type: string}
                        role: {type: string, enum: [asker, genie, expert], default: asker}
                        sender: {type: string}
                        tier: {$ref: "#/components/schemas/Tier"}
                description: "For guard-in: the messages before the text, the oldest first. If left out, the thread's own; if empty, none."
              question: {type: string, description: "For guard-out: what the draft answers. If left out, the asker's latest messages in the thread."}
              sender: {type: string}
              sender_tier: {$ref: "#/components/schemas/Tier"}
              expert_tier: {type: string, description: The label that is kept of an expert's blocked draft.}
  responses:
    Problem:
      description: >-
        400 and 413 bad_request; 401 unauthorized; 404 not_found; 409 conflict; 408 and 422 limit; 429 busy; 500 worker;
        503 cancelled or guard_unavailable; 507 disk_full.
      headers:
        Retry-After: {description: Seconds. It comes with 429 and 503., schema: {type: integer}}
      content:
        application/json:
          schema:
            type: object
            required: [error, code]
            properties:
              error: {type: string, description: The cause and the remedy.}
              code: {type: string, enum: [bad_request, unauthorized, not_found, conflict, limit, busy, worker, cancelled, guard_unavailable, disk_full]}
  schemas:
    Tier: {type: string, enum: [public, trusted]}
    Sender: {type: string, maxLength: 255, description: "Who asked, in at most 255 bytes. Senders take turns; with none, the thread stands for one.", example: "@asker:example.org"}
    Launch:
      type: object
      required: [request]
      properties:
        thread: {type: string}
        sender: {$ref: "#/components/schemas/Sender"}
        sender_tier: {$ref: "#/components/schemas/Tier"}
        request:
          type: object
          description: It has expr, or a source, which is repo, worktreeSubdir or files. A source is a flake unless file or module is given.
          properties:
            repo: {type: string, description: "owner/name on GitHub, a link as a browser shows it, a flake reference, a tarball's URL, or a name in eval.registry."}
            rev: {type: string, description: "A commit, branch or tag of repo. If left out, the one that repo names, or its default branch."}
            worktreeSubdir: {type: string, description: In place of repo and rev.}
            files: {type: object, additionalProperties: {type: string}, maxProperties: 500, description: "Texts by their paths. They are the whole source, or are laid over the folder that repo or worktreeSubdir names, for this evaluation alone."}
            expr: {type: string, description: "A Nix expression in place of a source. pkgs, lib and <nixpkgs> come from eval.registry, only if used."}
            file: {type: string, description: "A .nix file of the source, to evaluate in place of its flake."}
            module: {type: string, enum: [nixos, home-manager, darwin], description: "file is such a configuration, and attr starts at config, options or pkgs."}
            attr: {type: string, description: "An attribute path. It is optional with expr, file, module and ask. For a flake, checks alone runs nix flake check --no-build."}
            apply: {type: string, description: A Nix function to apply to the value.}
            system: {type: string, description: The asker's system. The default is the host's., example: aarch64-darwin}
            overrides: {type: object, additionalProperties: {type: string}, maxProperties: 100, description: "Inputs to replace, by name or by a path such as a/b, each with any repo, a ./folder of the source, or stub for an empty flake. With expr, file or module, what a <name> is."}
            update: {type: array, items: {type: string}, maxItems: 100, description: "Inputs to lock afresh, as nix flake update would."}
            secrets: {type: string, enum: [none, stub], description: stub makes the paths of agenix's and sops-nix's secrets placeholder files that can be read.}
            features: {type: array, items: {type: string}, maxItems: 16, description: Experimental features of the language to turn on., example: [pipe-operators]}
            ask: {type: string, enum: [value, outputs, option, configurations], description: "All but value are answered in answer, and need Nix 2.26."}
            option: {type: string, description: "With ask option, its name in the module evaluation that attr names."}
            depth: {type: integer, minimum: 0, maximum: 32, description: "How many levels of the value to show. Each attribute that fails then fails alone."}
            format: {type: string, enum: [nix, json]}
            trace: {type: boolean, description: "The report gets a page of a failure's whole trace."}
            offset: {type: integer, minimum: 0, description: "Where stdout_page starts or, with trace, that page: the next of an earlier one."}
            trusted: {type: string, enum: ["yes", "no"]}
    Report:
      type: object
      required: [result, ok, warnings, finding, rev, cached, usage, denied, wait_ms, nix_version, tier]
      properties:
        result:
          type: object
          required: [exit, stdout_tail, stderr_tail, limit_hit]
          additionalProperties: false
          properties:
            exit: {type: integer, description: Nix's own. It may be 0 with an error inside the value.}
            stdout_tail: {type: string, description: The last 4096 characters.}
            stderr_tail: {type: string, description: The last 4096 characters.}
            limit_hit: {type: string, enum: [none, oom, timeout, egress, unknown]}
        ok: {type: boolean, description: True only for a whole value with no error in it.}
        failure: {$ref: "#/components/schemas/Failure"}
        answer: {$ref: "#/components/schemas/Answer"}
        trace:
          type: object
          description: "A page of the whole trace, the innermost frame first. Its numbers count frames."
          required: [frames, offset, total]
          properties:
            frames: {type: array, items: {$ref: "#/components/schemas/Frame"}}
            offset: {type: integer}
            next: {type: integer, description: The offset to ask for. The last page has none.}
            total: {type: integer}
        warnings: {type: array, items: {type: string}, description: "What may set the value apart from the asker's own, and what would get further. One that starts 'evaluation warning: ' is the code's own."}
        finding: {type: string}
        rev: {type: string}
        cached: {type: boolean}
        usage:
          type: object
          description: Of the run of Nix, which for a cached report is the first one.
          required: [wall_ms, cpu_ms, peak_bytes]
          properties:
            wall_ms: {type: integer}
            cpu_ms: {type: integer}
            peak_bytes: {type: integer}
            kept:
              type: boolean
              description: An evaluator that was kept from an earlier question answered. The peak is since its start.
        denied: {type: array, items: {type: string}}
        wait_ms: {type: integer}
        nar_hash: {type: string}
        nix_version: {type: string}
        tier: {$ref: "#/components/schemas/Tier"}
        not_enforced:
          type: array
          description: Only with isolation = "baseline".
          items: {type: string, enum: [memory, processes, cpu, disk, egress, namespaces, files]}
        unprepared_inputs:
          type: array
          items:
            type: object
            required: [input, reason]
            properties:
              input: {type: string}
              path: {type: string, description: "By which it is overridden, if that is not input."}
              reason: {type: string}
              detail: {type: string}
              needed: {type: boolean, description: The evaluation failed for lack of it.}
        locked_inputs:
          type: array
          description: The inputs that the worker locked for this evaluation alone, and each <name> that it fetched.
          items:
            type: object
            required: [input, source, nar_hash]
            properties:
              input: {type: string, example: home-manager/nixpkgs}
              source: {type: string, description: "A repository or URL, a ./folder of the source, stub, or the words a directory."}
              rev: {type: string}
              nar_hash: {type: string}
        stdout_cut: {type: boolean, description: stdout_tail lacks the value's start.}
        stderr_cut: {type: boolean, description: stderr_tail lacks its start.}
        stdout_page:
          type: object
          description: About 32 KiB of the value, from the request's offset. It comes with stdout_cut, or with an offset. Its numbers count bytes.
          required: [text, offset, total]
          properties:
            text: {type: string}
            offset: {type: integer}
            next: {type: integer, description: The offset to ask for. The last page has none.}
            total: {type: integer}
    Failure:
      type: object
      description: "Why there is no value, or what is wrong inside it."
      required: [message, frames]
      properties:
        message: {type: string, description: "Nix's, and so a stranger's text. Where Nix could not know the cause, it is the finding."}
        hint: {type: string}
        in_value: {type: string, description: "Where in the value the first error is, such as a.b[1]."}
        at: {$ref: "#/components/schemas/Fault"}
        also: {type: array, items: {$ref: "#/components/schemas/Fault"}}
        frames: {type: array, items: {$ref: "#/components/schemas/Frame"}, description: "The asker's, the innermost first; then what Nix was doing; then one for each library."}
    Place:
      type: object
      properties:
        source: {type: string, description: "self, an input's name, or expr or apply for the request's own code."}
        file: {type: string, description: "From the top of the repository or input."}
        line: {type: integer}
        column: {type: integer}
    Fault:
      type: object
      description: "A Place that an error comes from."
      required: [source, basis]
      properties:
        source: {type: string}
        file: {type: string}
        line: {type: integer}
        column: {type: integer}
        basis: {type: string, enum: [position, definition, mention], description: "How it was found. A mention is a guess."}
        excerpt: {type: string, description: "The numbered lines around it."}
    Frame:
      type: object
      required: [message]
      properties:
        message: {type: string}
        source: {type: string}
        file: {type: string}
        line: {type: integer}
        column: {type: integer}
        folded: {type: integer, description: "How many frames of its source it stands for."}
    Answer:
      type: object
      properties:
        outputs: {type: array, items: {$ref: "#/components/schemas/Output"}}
        option: {$ref: "#/components/schemas/Option"}
        configurations: {type: array, items: {$ref: "#/components/schemas/Configuration"}}
        more: {type: integer, description: "How many outputs or configurations are left out."}
    Output:
      type: object
      required: [name, kind]
      properties:
        name: {type: string}
        kind: {type: string, enum: [packages, shells, apps, checks, formatter, configurations, modules, overlays, templates, library, other]}
        type: {type: string, description: "Of one that is no plain set."}
        systems: {type: array, items: {type: string}}
        system: {type: string, description: "The one whose names are listed."}
        names: {type: array, items: {type: string}}
        more: {type: integer}
        error: {type: string}
    Option:
      type: object
      required: [name, kind]
      properties:
        name: {type: string}
        kind: {type: string, enum: [option, group, unknown]}
        part_of: {type: string, description: "The declared option, if the name goes on into its value."}
        value: {type: string, description: "As Nix prints it. Absent if it has none."}
        type: {type: string}
        default: {type: string}
        description: {type: string}
        declarations: {type: array, items: {$ref: "#/components/schemas/Place"}}
        definitions: {type: array, items: {$ref: "#/components/schemas/Definition"}}
        known: {type: string, description: "The part of an unknown name that exists."}
        members: {type: array, items: {type: string}}
        suggestions: {type: array, items: {type: string}}
        more: {type: integer, description: "How many definitions or members are left out."}
    Definition:
      type: object
      required: [priority, status]
      properties:
        source: {type: string}
        file: {type: string}
        line: {type: integer}
        column: {type: integer}
        priority: {type: integer, description: "The lowest wins."}
        status: {type: string, enum: [used, overridden, disabled]}
        value: {type: string}
    Configuration:
      type: object
      required: [name, attr, ok, limit_hit]
      properties:
        name: {type: string}
        attr: {type: string, description: "What was evaluated."}
        ok: {type: boolean}
        drv_path: {type: string}
        limit_hit: {type: string, enum: [none, oom, timeout, egress, unknown]}
        failure: {$ref: "#/components/schemas/Failure"}
        warnings: {type: array, items: {type: string}}
    Comparison:
      type: object
      required: [same, finding, from, to, inputs, differences, warnings]
      properties:
        same: {type: boolean}
        undecided: {type: boolean, description: "A side hit a limit or was cut."}
        finding: {type: string}
        from: {$ref: "#/components/schemas/Side"}
        to: {$ref: "#/components/schemas/Side"}
        inputs: {type: array, items: {$ref: "#/components/schemas/MovedInput"}}
        inputs_left_out: {type: integer}
        differences: {type: array, items: {$ref: "#/components/schemas/Difference"}}
        differences_left_out: {type: integer}
        warnings: {type: array, items: {type: string}}
    Side:
      type: object
      required: [what, rev, ok, limit_hit, finding]
      properties:
        what: {type: string}
        rev: {type: string}
        ok: {type: boolean}
        limit_hit: {type: string, enum: [none, oom, timeout, egress, unknown]}
        finding: {type: string}
        failure: {$ref: "#/components/schemas/Failure"}
        value: {type: string}
        value_cut: {type: boolean}
    MovedInput:
      type: object
      required: [input, change]
      properties:
        input: {type: string}
        change: {type: string, enum: [added, removed, changed, reordered]}
        from: {$ref: "#/components/schemas/ShownInput"}
        to: {$ref: "#/components/schemas/ShownInput"}
    Difference:
      type: object
      required: [path, change]
      properties:
        path: {type: string}
        change: {type: string, enum: [added, removed, changed, reordered]}
        from: {type: string}
        to: {type: string}
        diff: {type: string, description: "A unified diff, for a string of several lines."}
        hash_only: {type: boolean}
        cut: {type: boolean}
    Bisection:
      type: object
      required: [finding, good, bad, commits, remaining, steps, warnings]
      properties:
        first_bad: {type: string, description: "A commit id, only if one commit is left."}
        subject: {type: string}
        author_date: {type: string}
        finding: {type: string}
        input: {type: string}
        repository: {type: string}
        good: {type: string, description: "With bad, the narrowest ends that were found."}
        bad: {type: string}
        commits: {type: integer}
        remaining: {type: integer}
        candidates: {type: array, items: {type: object, required: [commit, subject], properties: {commit: {type: string}, subject: {type: string}}}}
        out_of_evaluations: {type: boolean}
        failure: {$ref: "#/components/schemas/Failure"}
        steps: {type: array, items: {type: object, required: [commit, mark, gave], properties: {commit: {type: string}, mark: {type: string, enum: [good, bad, skipped]}, gave: {type: string}}}}
        warnings: {type: array, items: {type: string}}
    ShownInput:
      type: object
      required: [input, source, nar_hash]
      properties:
        input: {type: string}
        source: {type: string}
        rev: {type: string}
        nar_hash: {type: string}
    TreeEntry:
      type: object
      required: [path, type]
      properties:
        path: {type: string}
        type: {type: string, enum: [file, folder, link, other]}
        bytes: {type: integer, description: "Of a file."}
        target: {type: string, description: "Of a link."}
    Commit:
      type: object
      required: [commit, author, date, subject]
      properties:
        commit: {type: string}
        author: {type: string}
        date: {type: string, description: "The author's, in RFC 3339."}
        subject: {type: string}
    BlamedLines:
      type: object
      required: [text]
      properties:
        last_changed_by: {$ref: "#/components/schemas/Commit"}
        not_committed: {type: boolean, description: "They were changed in the thread."}
        text: {type: string, description: "Numbered lines."}
    Proposal:
      type: object
      required: [document_id, title, problem, solution]
      properties:
        document_id: {type: string}
        title: {type: string}
        problem: {type: string}
        solution: {type: string}
        diagnostic_steps: {type: array, items: {type: string}}
        tags: {type: array, items: {type: string}}
        thread: {type: string, description: "The owner is shown its question, its answer and what its evaluations proved, from the worker's own record."}
    Thread:
      type: object
      required: [id, tier, state, created, active, events, archived]
      properties:
        id: {type: string}
        tier: {$ref: "#/components/schemas/Tier"}
        state: {type: string, enum: [open, closed]}
        reason: {type: string, enum: [accepted, idle, asked]}
        created: {type: string, format: date-time}
        active: {type: string, format: date-time}
        events: {type: integer}
        archived: {type: boolean, description: The bucket has the transcript as it is now.}
        answer: {type: integer, description: The seq of the accepted reply.}
        replay: {type: string, enum: [pending, none, done], description: Of the transcript from before the thread was collected.}
        summary: {$ref: "#/components/schemas/Summary"}
    Summary:
      type: object
      description: What became of an accepted answer. It comes from close and from reading or listing threads, and is not in a receipt or the archive.
      required: [status]
      properties:
        status: {type: string, enum: [waiting, pending, refused, skipped, approved, rejected, unknown], description: "approved and rejected are the owner's decisions. With unknown, a release that kept no record distilled it, or the queue has lost the entry."}
        id: {type: string, description: The id under which it was queued.}
        refusals:
          type: array
          items: {type: object, required: [rule, field], properties: {rule: {type: string}, field: {type: string}, line: {type: integer, description: "Within the summary's field, from 1."}}}
        reason: {type: string, enum: [no_question, no_answer, invalid, queue_full, model_down, error], description: "Why it was skipped, or is still waiting after a try."}
    Event:
      type: object
      required: [kind]
      properties:
        seq: {type: integer, readOnly: true}
        time: {type: string, format: date-time, readOnly: true}
        replayed: {type: boolean, readOnly: true, description: It is from the archive. Its seq is negative.}
        kind: {type: string, enum: [message, guard, escalation, broker, evaluation], description: Only the worker records an evaluation.}
        id: {type: string, description: A retry with the same one is recorded once. Another event of that kind with it gets 409.}
        text: {type: string}
        role: {type: string, enum: [asker, genie, expert], description: Of a message. The default is asker.}
        sender: {type: string}
        sender_tier: {$ref: "#/components/schemas/Tier"}
        expert_tier: {type: string, description: A label such as tier2.}
        blocked: {type: boolean, description: The text is not kept. It is also erased from an earlier reply with the same text or id.}
        direction: {type: string, enum: [in, out], description: Of a guard.}
        verdict: {type: string, enum: [allow, rewrite, reject, block, unavailable], description: The text of a draft that was not allowed is not kept.}
        reason: {type: string, description: A label for a guard's verdict.}
        action: {type: string, enum: [gist, pull_request], description: Of the broker.}
        outcome:
          type: object
          readOnly: true
          description: The worker's record of an evaluation. One from an earlier release or from the archive has none.
          required: [ok, question, source, inputs]
          properties:
            ok: {type: boolean}
            inconclusive: {type: boolean, description: "The worker kept it from a verdict on the code, as by refusing a host."}
            bisecting: {type: boolean, description: It is a step of a bisection.}
            question: {type: string, description: "A hash of what was asked, in which folder, with which stubs and under what limits."}
            source: {type: string, description: "A repository, tarball, directory or checkout, or pasted."}
            commit: {type: string, description: "The source's own, or the one that its edits lie on."}
            unedited: {type: boolean, description: The files are exactly the commit's.}
            tree: {type: string, description: "The hash of the files that Nix saw, edits included."}
            inputs: {type: string, description: "A hash of the inputs that the worker chose, stubs apart, and of the language's features."}
    Receipt:
      type: object
      required: [seq, thread]
      properties:
        seq: {type: integer}
        thread: {$ref: "#/components/schemas/Thread"}
        remaining: {type: integer, description: From the broker's route. A retry is told 0.}
    Review:
      type: object
      required: [verdict, seq, thread]
      properties:
        verdict: {type: string, enum: [allow, rewrite, reject, block]}
        reason: {type: string, description: "The kind of attack or leak, or the rule of a deterministic check."}
        text: {type: string, description: What may go on. It comes only with allow and rewrite.}
        seq: {type: integer}
        thread: {$ref: "#/components/schemas/Thread"}
    TurnEvent:
      type: object
      required: [event, elapsed_ms]
      properties:
        event: {type: string, enum: [queued, granted, expert, checkin, escalate, stopping]}
        elapsed_ms: {type: integer, description: Since arriving. After granted it is since then.}
        timeout_ms: {type: integer}
        checkin_ms: {type: integer}
    StreamEvent:
      type: object
      required: [event, elapsed_ms]
      properties:
        event: {type: string, enum: [progress, result, error], description: "The last line is result or error."}
        elapsed_ms: {type: integer}
        message: {type: string, description: "With progress. It may hold a stranger's text."}
        result: {description: "The route's usual answer."}
        status: {type: integer, description: "With error, the status that it would have had."}
        error: {type: string}
        code: {type: string}
