-- The segments in the page: the largest of each cut, and whole cuts until the limit on all segments is reached.
with largest as (
    select segment_by, segment, mrr, count(*) over (partition by segment_by) as cut_size
    from (
        select segment_by, segment, arr / 12 as mrr
        from retention
        where month = (select as_of_month from portfolio)
            and (customers > 0 or (nrr is not null and segment_by != 'value_segment'))
    )
    qualify row_number() over (partition by segment_by order by mrr desc, segment) <= {max_per_cut}
),

cuts as (
    select *, [segment_by != 'all', segment_by = 'value_segment', segment_by = 'product'] as cut_order
    from largest
    where cut_size > 1 or segment_by = 'all'
)

select
    segment_by, segment, cut_size,
    row_number() over (order by cut_order, segment_by, mrr desc, segment) - 1 as series_index
from (
    from cuts
    qualify count(*) over (order by segment_by not in ('all', 'product', 'value_segment'), segment_by) <= {limit}
)
