CREATE TABLE guardrails_suspended_calls (
    id       TEXT PRIMARY KEY,
    expires  BIGINT NOT NULL,
    decision TEXT,
    record   TEXT NOT NULL
);

CREATE INDEX guardrails_suspended_calls_expires ON guardrails_suspended_calls (expires);
