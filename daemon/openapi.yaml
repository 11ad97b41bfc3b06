openapi: 3.0.3
info:
  title: autotune
  version: "1"
  description: >
    Served on the socket beside the database, and over TCP if that is asked for. The socket needs no token.
    A request with a member or a parameter that is not listed here is refused. A response may gain members.
security:
  - bearer: []
  - basic: []
  - {}
paths:
  /v1/jobs:
    post:
      operationId: submit
      summary: Queue a job
      description: The body is at most 64 MiB. Every problem is checked before the job is queued.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
      responses:
        "201": {$ref: "#/components/responses/Job"}
        "200":
          description: A job with the same order is already queued or running
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listJobs
      summary: The open jobs and the last 1,000 that have ended, oldest first
      responses:
        "200":
          description: The jobs
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Job"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: progress
      summary: A job's progress
      parameters:
        - {name: wait, in: query, description: "Wait so long, and at most 30s, for the job to end", schema: {$ref: "#/components/schemas/Duration"}}
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: cancel
      summary: Cancel a job, and keep its trials
      description: A job that has ended stays as it is.
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/results:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: results
      summary: What a job came to
      description: The status is 409 for a job that is open, or that was cancelled while it waited.
      responses:
        "200":
          description: A result for each distinct problem, in the order given
          content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/query:
    get:
      operationId: query
      summary: The best parameters for a built-in op
      parameters:
        - {name: op, in: query, required: true, schema: {type: string}, example: rms_norm}
        - {name: dtype, in: query, required: true, schema: {type: string}, example: bf16}
        - {name: shape, in: query, required: true, schema: {type: string}, example: 8192x4096}
        - {name: axes, in: query, description: The last by default, schema: {type: string}, example: "0,2,3"}
        - {name: arg, in: query, description: Each NAME=VALUE, schema: {$ref: "#/components/schemas/Strings"}}
        - {name: strides, in: query, description: "Each INPUT=S,S,1", schema: {$ref: "#/components/schemas/Strings"}}
        - $ref: "#/components/parameters/batch_invariant"
        - $ref: "#/components/parameters/device"
        - {name: top, in: query, description: List so many of the best, schema: {type: integer, minimum: 1}}
        - {name: explain, in: query, schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: queryFusion
      summary: The best parameters for any fusion
      description: The body is at most 4 MiB.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Spec"
                - type: object
                  properties:
                    sources: {$ref: "#/components/schemas/Sources"}
                    device: {type: string, default: auto}
                    top: {type: integer, minimum: 1}
                    explain: {type: boolean}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        default: {$ref: "#/components/responses/Error"}
  /v1/export:
    get:
      operationId: export
      summary: The winners, as `autotune export` writes them
      description: The formats cuda and torch are folders, which come as ZIP archives.
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [json, csv, nvfuser, cuda, torch], default: json}}
        - {name: all, in: query, description: "Every trial (csv, json)", schema: {type: boolean}}
        - {name: without, in: query, description: "Hashes of functions to leave out (cuda, torch)", schema: {$ref: "#/components/schemas/Strings"}}
        - $ref: "#/components/parameters/ops"
        - $ref: "#/components/parameters/dtypes"
        - $ref: "#/components/parameters/batch_invariant"
        - $ref: "#/components/parameters/device"
      responses:
        "200":
          description: The export
          headers:
            Autotune-Stale: {description: Some winner predates a change of compiler or toolchain, schema: {type: boolean}}
          content:
            application/json: {schema: {type: object}}
            text/csv: {}
            application/zip: {}
        default: {$ref: "#/components/responses/Error"}
  /v1/report:
    get:
      operationId: report
      summary: The report, as of now
      parameters:
        - {name: limit, in: query, description: List so many problems, schema: {type: integer, minimum: 1, default: 500}}
        - $ref: "#/components/parameters/ops"
        - $ref: "#/components/parameters/dtypes"
        - $ref: "#/components/parameters/device"
      responses:
        "200": {description: One page, content: {text/html: {}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/wanted:
    get:
      operationId: wanted
      summary: The problems that were asked for and are not tuned, most wanted first
      responses:
        "200":
          description: The problems
          content:
            application/json:
              schema:
                type: array
                items:
                  allOf:
                    - $ref: "#/components/schemas/Label"
                    - type: object
                      required: [asked, last]
                      properties:
                        asked: {type: integer}
                        last: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      operationId: status
      summary: What the process is doing
      responses:
        "200":
          description: The status
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/health:
    get:
      operationId: health
      summary: Whether the process answers
      responses:
        "200":
          description: It does, even if its work is paused
          content:
            application/json:
              schema:
                type: object
                required: [ok, version]
                properties:
                  ok: {type: boolean}
                  version: {type: string}
                  paused: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/openapi.yaml:
    get:
      operationId: describe
      summary: This description
      responses:
        "200": {description: OpenAPI 3.0, content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      responses:
        "200": {description: The text format, content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: "The token is the password, with any name"}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer, minimum: 0}}
    device: {name: device, in: query, description: "auto, sim:h100, sim:a100, or a device's name in the database", schema: {type: string, default: auto}}
    batch_invariant: {name: batch_invariant, in: query, schema: {type: boolean}}
    ops: {name: op, in: query, description: Only these ops, schema: {$ref: "#/components/schemas/Strings"}}
    dtypes: {name: dtype, in: query, description: Only these types, schema: {$ref: "#/components/schemas/Strings"}}
  responses:
    Job:
      description: The job
      content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
    Answer:
      description: What `autotune query --json` prints
      content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
    Error:
      description: >
        400 bad input; 401 no token; 403 another web origin; 404 no such job or path; 409 a `tune` takes no jobs;
        413 too large; 429 the queue is full; 500 a fault; 507 the database cannot be written
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string}
              field: {type: string, description: The part of the request that is at fault}
  schemas:
    Strings: {type: array, items: {type: string}}
    Duration: {type: string, example: 1h30m}
    Sources:
      type: object
      description: The text of each FILE that an op names. The daemon reads no file.
      additionalProperties: {type: string}
    Spec:
      type: object
      required: [op, dtype, shape]
      properties:
        op: {type: string, description: "A built-in name, or FILE.star:FUNCTION"}
        dtype: {type: string}
        shape: {type: string, description: "Such as 8192x4096; in a job, also 1..16384x4096"}
        axes: {type: string, description: The last by default}
        args: {$ref: "#/components/schemas/Strings"}
        strides: {$ref: "#/components/schemas/Strings"}
        batch_invariant: {type: boolean}
    Label:
      type: object
      description: A problem as it was written, tidied
      required: [op, dtype, shape, axes]
      properties:
        op: {type: string}
        dtype: {type: string}
        shape: {type: string}
        axes: {type: string}
        args: {type: string}
        strides: {type: string}
        batch_invariant: {type: boolean}
    Settings:
      type: object
      description: As the flags of `autotune tune`
      properties:
        trials: {type: integer, minimum: 0, description: "With no budget, 200 unless the strategy is exhaustive"}
        budget: {$ref: "#/components/schemas/Duration"}
        strategy: {type: string, enum: [model, exhaustive, random], default: model}
        seed: {type: integer, minimum: 0}
        min_gain: {type: number, minimum: 0, maximum: 1, exclusiveMaximum: true, default: 0.01}
        cache: {type: string, enum: [cold, warm], default: cold}
        kernel_timeout: {type: string, default: 10s}
    Order:
      allOf:
        - $ref: "#/components/schemas/Settings"
        - type: object
          required: [problems]
          properties:
            device: {type: string, description: "If it is given, it must be the daemon's"}
            sources: {$ref: "#/components/schemas/Sources"}
            problems:
              type: array
              minItems: 1
              maxItems: 100000
              items:
                allOf:
                  - $ref: "#/components/schemas/Spec"
                  - type: object
                    properties:
                      name: {type: string}
                      calls: {type: number, minimum: 0, default: 1}
    Job:
      type: object
      required: [id, state, digest, settings, submitted, problems, finished, progress, trials, spent, problem]
      properties:
        id: {type: integer, description: 0 is a `tune` that works by itself}
        state: {type: string, enum: [queued, running, done, failed, cancelled]}
        idle: {type: boolean, description: "The daemon gave it to itself, for a shape that was asked for"}
        digest: {type: string, description: The same for the same order}
        settings: {$ref: "#/components/schemas/Settings"}
        device: {type: string, description: The one that its order names}
        submitted: {type: string, format: date-time}
        ended: {type: string, format: date-time}
        problems: {type: integer}
        finished: {type: integer, description: Problems that need no more}
        progress: {type: number, minimum: 0, maximum: 1}
        trials: {type: integer}
        spent: {$ref: "#/components/schemas/Duration"}
        problem: {type: string, description: The one that was last worked on}
        waiting: {type: string, description: "Why a queued job is not running, if that is not just its turn"}
        error: {type: string}
    Status:
      type: object
      required: [process, wanted, jobs]
      properties:
        process: {type: string, enum: [serve, tune]}
        pid: {type: integer}
        version: {type: string}
        since: {type: string, format: date-time}
        device: {type: string}
        window: {type: string}
        paused: {type: string}
        wanted: {type: integer}
        jobs: {type: array, description: The open ones and the last five, items: {$ref: "#/components/schemas/Job"}}
    Timed:
      type: object
      properties:
        config: {type: object, description: "The parameters, as `--config` takes them"}
        time_us: {type: number}
        time_lo_us: {type: number}
        time_hi_us: {type: number}
        disturbed: {type: boolean}
        gb_s: {type: number}
        bandwidth_share: {type: number}
        gain_over_default: {type: number}
    Timing: {type: string, enum: [measured, simulated, none]}
    Answer:
      allOf:
        - $ref: "#/components/schemas/Label"
        - $ref: "#/components/schemas/Timed"
        - type: object
          required: [device, config, match, timing]
          properties:
            device: {type: string}
            match: {type: string, enum: [exact, predicted, default]}
            timing: {$ref: "#/components/schemas/Timing"}
            top: {type: array, items: {$ref: "#/components/schemas/Timed"}}
            based_on: {type: array, description: The tuned shapes that a prediction rests on, items: {type: object}}
            range: {type: string, description: The tuned range that it lies in}
            stale: {type: string, description: What has changed since its trials were timed}
            explanation: {$ref: "#/components/schemas/Strings"}
    Results:
      type: object
      required: [device, problems]
      properties:
        device: {type: object, description: The card's name and limits}
        problems:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Label"
              - $ref: "#/components/schemas/Timed"
              - type: object
                required: [device, timing, new_trials, stored_trials, failed_trials]
                properties:
                  device: {type: string}
                  timing: {$ref: "#/components/schemas/Timing"}
                  new_trials: {type: integer}
                  stored_trials: {type: integer}
                  failed_trials: {type: integer}
                  range: {type: object, description: A range's kernels and rules}
                  error: {type: string}
