CREATE TABLE infrastate_records (
    key text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    value bytea NOT NULL
);

CREATE OR REPLACE VIEW infrastate_states AS
SELECT
    key AS record_key,
    sealed,
    format_version,
    head ->> 'tenant' AS tenant,
    head ->> 'project' AS project,
    head ->> 'stack' AS stack,
    head ->> 'cluster' AS cluster,
    (newest ->> 'revision')::bigint AS revision,
    (newest #>> '{content,state,serial}')::numeric AS serial,
    newest #>> '{content,state,lineage}' AS lineage,
    (newest #>> '{content,size}')::bigint AS size,
    (newest ->> 'time')::timestamptz AS written_at,
    newest ->> 'operator' AS written_by,
    head #>> '{holder,lock}' AS lock_document
FROM (
    -- A plain head is JSON between a header of 14 bytes and a checksum of 16.
    -- Text cannot hold a NUL, so one in a name is shown as \0.
    SELECT key, CASE WHEN encode(substring(value FOR 6), 'hex') IN ('494653540100', '494653540200') THEN
        replace(replace(
            convert_from(substring(value FROM 15 FOR length(value) - 30), 'UTF8'),
            E'\\\\', E'\\u005c'), E'\\u0000', E'\\u005c0')::jsonb
    END AS head,
    substring(value FROM 6 FOR 1) = decode('01', 'hex') AS sealed,
    CASE WHEN length(value) > 4 THEN get_byte(value, 4) END AS format_version
    FROM infrastate_records WHERE key > 'h/' AND key < 'h/~' OFFSET 0
) AS heads, LATERAL (SELECT head -> 'entries' -> -1 AS newest) AS entries
WHERE head IS NULL OR (head ->> 'kind' = 'state' AND (newest ? 'content' OR head ? 'holder'));
