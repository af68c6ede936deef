CREATE TABLE IF NOT EXISTS infrastate_records (
    `key` VARBINARY(128) NOT NULL PRIMARY KEY,
    `version` BIGINT NOT NULL,
    `value` MEDIUMBLOB NOT NULL
) ENGINE = InnoDB;

CREATE OR REPLACE VIEW infrastate_states AS
SELECT
    CONVERT(`key` USING ascii) AS record_key,
    sealed,
    format_version,
    JSON_UNQUOTE(JSON_EXTRACT(head, '$.tenant')) AS tenant,
    JSON_UNQUOTE(JSON_EXTRACT(head, '$.project')) AS project,
    JSON_UNQUOTE(JSON_EXTRACT(head, '$.stack')) AS stack,
    JSON_UNQUOTE(JSON_EXTRACT(head, '$.cluster')) AS cluster,
    CAST(JSON_EXTRACT(head, '$.entries[last].revision') AS UNSIGNED) AS revision,
    CAST(JSON_EXTRACT(head, '$.entries[last].content.state.serial') AS UNSIGNED) AS serial,
    JSON_UNQUOTE(JSON_EXTRACT(head, '$.entries[last].content.state.lineage')) AS lineage,
    CAST(JSON_EXTRACT(head, '$.entries[last].content.size') AS UNSIGNED) AS size,
    CAST(LEFT(JSON_UNQUOTE(JSON_EXTRACT(head, '$.entries[last].time')), 19) AS DATETIME)
        AS written_at,
    JSON_UNQUOTE(JSON_EXTRACT(head, '$.entries[last].operator')) AS written_by,
    JSON_UNQUOTE(JSON_EXTRACT(head, '$.holder.lock')) AS lock_document
FROM (
    -- A plain head is JSON between a header of 14 bytes and a checksum of 16.
    SELECT `key`, CASE WHEN HEX(LEFT(`value`, 6)) IN ('494653540100', '494653540200') THEN
        CONVERT(SUBSTRING(`value`, 15, LENGTH(`value`) - 30) USING utf8mb4)
    END AS head,
    SUBSTRING(`value`, 6, 1) = x'01' AS sealed,
    CASE WHEN LENGTH(`value`) > 4 THEN ASCII(SUBSTRING(`value`, 5, 1)) END AS format_version
    FROM infrastate_records WHERE `key` > 'h/' AND `key` < 'h/~'
) AS heads
WHERE head IS NULL OR (JSON_UNQUOTE(JSON_EXTRACT(head, '$.kind')) = 'state'
    AND JSON_CONTAINS_PATH(head, 'one', '$.entries[last].content', '$.holder'));
