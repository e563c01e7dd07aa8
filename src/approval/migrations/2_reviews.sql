ALTER TABLE guardrails_suspended_calls ADD COLUMN decided BIGINT;
ALTER TABLE guardrails_suspended_calls ADD COLUMN reviewer TEXT;
ALTER TABLE guardrails_suspended_calls ADD COLUMN note TEXT;
