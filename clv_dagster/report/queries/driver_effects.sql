-- Each covariate's relative effect at three quantiles and on the mean, where it is significant.
select
    covariate,
    any_value(exp(coefficient) - 1) filter (is_finding and round(quantile, 2) = 0.1) as downside,
    any_value(exp(coefficient) - 1) filter (is_finding and round(quantile, 2) = 0.5) as median,
    any_value(exp(coefficient) - 1) filter (is_finding and round(quantile, 2) = 0.9) as upside,
    any_value(exp(ols) - 1) filter (ols_lower * ols_upper > 0) as mean,
    coalesce(downside, median, upside, mean) is not null as is_significant
from value_drivers
where feature is not null
group by covariate
having count(coefficient) > 0
order by count_if(is_finding) desc, covariate
limit 50
