"""Every column is used, ignored or refused, and the settings that a refusal prints give the right MRR."""

import pytest

from clv_dagster.ingest.parsing.intervals import find_months

PERIOD = "customer_id,start_date,end_date,"
INVOICE = "customer_id,period_start,period_end,"
OPEN = "A,2024-01-01,,"
JANUARY = "A,2024-01-01,2024-02-01,"

# Each has an MRR of 100 in January 2024.
PLAIN_FILES = {
    "payments per year": f"{PERIOD}amount,payments_per_year\n{OPEN}150,4\nB,2024-01-01,,600,1",
    "interval code": f"{PERIOD}amount,freq,plan\n{OPEN}600,A,A\nB,2024-01-01,,50,M,A",
    "subscription total with tax": f"{PERIOD}total,tax,interval\n{OPEN}120,20,month",
    "discount that has ended": f"{PERIOD}monthly_price,discount_pct,discount_end\n"
    "A,2023-01-01,,80,50,2023-04-01\nB,2023-01-01,,40,50,2024-04-01",
    "replaced contracts": "contract_id,customer_id,start_date,end_date,mrr,replaces_contract\n"
    "K1,A,2023-06-01,2024-06-01,70,\nK2,A,2024-01-01,2025-01-01,100,K1",
    "successor named": "contract_id,customer_id,start_date,end_date,mrr,superseded_by\n"
    "K1,A,2024-01-01,,70,K2\nK2,A,2024-01-01,,100,",
    "documents": f"{INVOICE}amount,invoice_no,type,item\n{JANUARY}150,I1,Invoice,Pro\n"
    f"{JANUARY}30,CN-1,Invoice,Pro\n"
    f"{JANUARY}20,I2,Invoice,Discount\n{JANUARY}7,Q1,Quote,Pro\n{JANUARY}100,P1,Payment,Pro",
    "harmless columns": f"{PERIOD}monthly_fee,product_category,lead_type,sign_up_path,had_trial,setup_fee\n"
    f"{OPEN}60,Tax Software,Free trial,trial,true,9\nB,2024-01-01,,40,Usage Analytics,Outbound,paid,false,0",
    "weekly charges with a flag": "customer_id,paid_at,amount,interval,is_first\n"
    "A,2024-01-22,23.0769,week,true\nA,2024-01-29,23.0769,week,false",
    "common headers": "AccountId,service_start_date,service_end_date,mrr_amount,seats\nA,2024-01-01,,100,4",
    "cancellation as the end": "user_id,created_at,canceled_at,monthly_price\nA,2024-01-01,,100",
    "month and revenue": "Client,Month,Revenue\nA,Jan 2024,100",
    "count and unit": f"{PERIOD}price,billing_period,billing_period_unit\n{OPEN}300,3,month",
    "unit and count": f"{PERIOD}amount,billing_period,billing_interval\n{OPEN}2400,year,2",
    "count that repeats the unit": f"{PERIOD}amount,billing_cycle,interval_count\n{OPEN}1200,Annual,12",
    "days": f"{PERIOD}price,billing_period_days\n{OPEN}50,30\nB,2024-01-01,,600,365",
    "unit price": f"{PERIOD}unit_price,qty,frequency\n{OPEN}120,10,yearly",
    "price per seat": f"{PERIOD}monthly_price_per_seat,seats\n{OPEN}25,4",
    "amounts that are totals": (
        f"{PERIOD}amount,quantity,interval\n{OPEN}30,3,month\nB,2024-01-01,,70,7,month"
    ),
    "amounts that are unit prices": (
        f"{PERIOD}amount,quantity,interval\n{OPEN}10,3,month\nB,2024-01-01,,10,7,month"
    ),
    "percentage discount": f"{PERIOD}price,interval,discount_pct\n{OPEN}125,month,20",
    "fractional discount": f"{PERIOD}price,interval,discount\n{OPEN}125,month,0.2",
    "per cent sign": f"{PERIOD}price,interval,Discount (%)\n{OPEN}125,month,20",
    "fixed discount": f"{INVOICE}amount,discount_amount\n{JANUARY}130,30",
    "discount and tax already in": f"{INVOICE}subtotal,discount,tax,amount\n{JANUARY}130,30,19,119",
    "total with tax": f"{INVOICE}Total,VAT\n{JANUARY}119,19",
    "full refund": f"{INVOICE}amount,amount_refunded\n{JANUARY}100,10\nB,2024-01-01,2024-02-01,50,50",
    "cents": f"{PERIOD}mrr_cents\n{OPEN}10000",
    "thousands in the title": "MRR ($000s)\ncustomer_id,month,mrr\nA,2024-01,0.1",
    "converted amounts": "customer_id,month,mrr_usd,currency\nA,2024-01,60,EUR\nB,2024-01,40,JPY",
    "ARR in the month headers": "Customer,ARR Jan-24,ARR Feb-24\nA,1200,1200",
    "contract value": f"{PERIOD}contract_value,billing_cycle\nA,2024-01-01,2025-12-31,2400,annual",
    "payments": "customer_id,paid_at,amount,billing_cycle\nA,2023-06-05,600,annual\nB,2024-01-09,50,monthly",
    "no end as 0 or infinity": f"{PERIOD}mrr\nA,2024-01-01,0,60\nB,2024-01-01,infinity,40",
    "price change": f"{PERIOD}mrr,upgrade_date,new_mrr\nA,2023-01-01,,70,2024-01-15,100",
    "subtotals": (
        "customer_id,month,mrr\nA,2024-01,60\nEast Total,2024-01,60\nB,2024-01,40\nWest Total,2024-01,40"
    ),
    "one region's subtotal": "customer_id,month,mrr\nA,2024-01,70\nB,2024-01,30\nEMEA Total,2024-01,70",
    "product total": (
        "customer_id,month,product,mrr\nA,2024-01,X,60\nA,2024-01,Y,40\nA,2024-01,All products,100"
    ),
    "subtotals of a wide table": "Customer,Jan-24,Feb-24\nA,60,1\nB,40,1\nEMEA Total,100,2\nTotal,100,2",
    "an invoice sent twice": f"invoice_no,{INVOICE}amount\n1,{JANUARY}60\n1,{JANUARY}60\n2,{JANUARY}40",
    "seats beside a total": f"{PERIOD}monthly_amount,seats\n{OPEN}100,4",
    "credit for a void invoice": (
        f"{INVOICE}amount,status\n{JANUARY}120,void\n{JANUARY}-120,paid\n{JANUARY}100,paid"
    ),
    "credit flag": f"{INVOICE}amount,is_credit\n{JANUARY}120,false\n{JANUARY}20,true",
    "inclusive end month": f"{INVOICE}amount\nA,2024-01,2024-12,1200",
    "a column of units": "customer_id,month,mrr,unit\nA,2024-01,10000,cents",
    "a column of measures": "Customer,Metric,Jan-24,Feb-24\nA,ARR,1200,1200",
    "bare group names": "Customer,Region,Jan-24,Feb-24\nEMEA,,100,2\nA,EMEA,60,1\nB,EMEA,40,1",
    "total in an unused column": "customer_id,region,month,mrr\nA,EU,2024-01,100\nA,Total,2024-01,100",
    "validity range": "customer_id,valid_from,valid_to,mrr\nA,2023-01-01,2023-06-01,7\nA,2023-06-01,,100",
    "two items": f"subscription_id,price_id,product,{PERIOD}mrr\n1,x,P,{OPEN}50\n1,y,P,{OPEN}50",
    "plans named like charges": f"{PERIOD}plan,price,interval\n{OPEN}Professional,60,month\n"
    "B,2024-01-01,,Onboarding,40,month",
    "Professional plan": f"{INVOICE}amount,plan\n{JANUARY}100,Professional\n{JANUARY}9,Onboarding",
    "sectors": "customer_id,month,mrr,category\nA,2024-01,60,Services\nB,2024-01,40,Software",
    "qualified headers": "customers.id,Item: Service Start Date,Item: Service End Date,Item: Charge Amount\n"
    f"{JANUARY}100",
    "interval under any billing header": f"{PERIOD}fee,Billing\n{OPEN}1200,Yearly",
    "unit under any header": f"{PERIOD}amount,billing_period,unit\n{OPEN}2400,2,year",
    "bare days": f"{PERIOD}amount,billing_period\n{OPEN}50,30\nB,2024-01-01,,600,365",
    "months of unit prices": "customer_id,month,unit_price,quantity\nA,2024-01,25,4",
    "credit note, flag and refund date": f"{INVOICE}amount,document,success,refunded_at\n"
    f"{JANUARY}130,invoice,true,\n{JANUARY}30,credit_note,true,\n{JANUARY}7,invoice,false,\n"
    f"{JANUARY}9,invoice,true,2024-01-05",
    "internal, staging and inactive rows": "customer_id,month,mrr,is_internal,env,is_active\n"
    "A,2024-01,100,0,prod,1\n"
    "B,2024-01,1,1,prod,1\nC,2024-01,2,0,staging,1\nD,2023-12,4,0,prod,1\nD,2024-01,4,0,prod,0",
    "upgraded with no end": f"{PERIOD}product,mrr,status\nA,2023-01-01,,X,7,upgraded\n"
    "A,2023-02-01,,Y,40,upgraded\nA,2023-06-01,,X,60,active",
    "invoice dates": f"{PERIOD}amount,invoice_date\nA,2024-01-01,2024-12-31,1200,2024-01-01",
    "snapshots of subscriptions": f"snapshot_date,{PERIOD}mrr\n2024-01-31,{OPEN}100\n2024-02-29,{OPEN}120",
    "periods with a cohort month": f"{PERIOD}mrr,month\nA,2023-12-01,,60,2023-12\n{OPEN}40,2024-01",
    "unsigned movements": "Account,Date,Movement,Amount\nA,2023-12-05,New,130\nA,2024-01-05,Seats removed,30",
    "an empty recognition date": "account_id,rev_rec_start_date,service_start_date,service_end_date,amount\n"
    "A,,2024-01-01,2024-01-31,100",
    "Stripe paused": "Customer ID,Start Date (UTC),Interval,Amount,Status,Current Period Start (UTC)\n"
    "A,2024-01-01,month,100,active,2024-02-01\nB,2024-01-01,month,7,paused,2024-02-01",
    "a company called Total": "customer_id,month,mrr\nTotal Care,2024-01,10\nB,2024-01,90",
    "a state and a sector": (
        "customer_id,month,mrr,state,type\nA,2024-01,60,CA,Industrial\nB,2024-01,40,OK,Retail"
    ),
    "Stripe lines": (
        "id,customer_id,amount,period_start,period_end,proration\nil_1,A,10000,1704067200,1706745600,false"
    ),
    "Zuora items": "account_id,service_start_date,service_end_date,charge_amount,charge_type\n"
    "A,2024-01-01,2024-03-31,300,Recurring\nA,2024-01-01,2024-03-31,9,OneTime\n"
    "A,2024-01-01,2024-01-31,7,Usage",
    "Recurly lines": "account_code,invoice_number,start_date,end_date,amount,type\n"
    "A,1,2024-01-01,2024-02-01,120,charge\nA,1,2024-01-01,2024-02-01,-20,credit",
    "Recurly subscriptions": "account_code,activated_at,expires_at,state,unit_amount,quantity,"
    "current_period_started_at,current_period_ends_at\nA,2024-01-01,,active,600,2,2024-01-01,2025-01-01",
    "ChartMogul lines": "Invoice external ID,Customer external ID,Service period start,Service period end,"
    "Amount in cents,Tax in cents,Discount amount\n1,A,2024-01-01,2024-02-01,11900,1900,500",
    "opportunities": "AccountId,StageName,CloseDate,Start_Date__c,End_Date__c,ARR__c\n"
    "A,Closed Won,2024-01-01,2024-01-01,2024-12-31,1200\nB,Closed Lost,2024-01-01,2024-01-01,2024-12-31,7\n"
    "C,Value Proposition,2024-01-01,2024-01-01,2024-12-31,9",
}

# Each has an MRR of 100 in January 2024, under the remedy with this index.
REFUSED_FILES = {
    "annual flag": (f"{PERIOD}price,is_annual\n{OPEN}600,true\nB,2024-01-01,,50,false", 0),
    "frequency per year": (f"{PERIOD}amount,billing_frequency\n{OPEN}300,4", 2),
    "unknown interval": (f"{PERIOD}amount,interval\n{OPEN}600,Bi-Annual", 1),
    "blank interval": (f"{PERIOD}amount,interval\n{OPEN}50,\nB,2024-01-01,,600,year", 0),
    "columns of movements": (
        "customer_id,month,new_mrr,expansion_mrr,churned_mrr\nA,2023-12,90,0,0\nB,2023-12,7,0,0\n"
        "A,2024-01,0,10,0\nB,2024-01,0,0,7",
        0,
    ),
    "last payment": (
        "customer_id,start_date,status,amount,interval,last_invoice\n"
        "A,2023-06-10,cancelled,1200,year,2023-06-10\nB,2023-06-10,cancelled,7,month,2023-12-10",
        0,
    ),
    "second end date": (f"{PERIOD}mrr,actual_end\n{OPEN}100,\nB,2023-01-01,2025-01-01,7,2023-05-01", 0),
    "second fee": (f"{PERIOD}monthly_fee,support_fee\n{OPEN}70,30", 0),
    "annual amount in some rows": (f"{PERIOD}mrr,arr\n{OPEN}50,600\nB,2024-01-01,,,600", 0),
    "one-off part": ("customer_id,month,revenue,one_time_revenue\nA,2024-01,600,500", 0),
    "tax rate": (f"{INVOICE}gross_amount,vat_rate\n{JANUARY}120,20", 0),
    "probability": (f"{PERIOD}mrr,probability\n{OPEN}100,100%\nB,2024-01-01,,7,40%", 0),
    "direction": ("customer_id,date,mrr_change,direction\nA,2024-01-05,107,up2\nA,2024-01-09,7,dn", 0),
    "status as a header": (f"{INVOICE}amount,bad_debt\n{JANUARY}100,N\nB,2024-01-01,2024-02-01,7,Y", 0),
    "status in any column": (f"{INVOICE}amount,flag\n{JANUARY}100,\nB,2024-01-01,2024-02-01,7,VOID", 0),
    "parallel series": ("customer_id,month,mrr,basis\nA,2024-01,100,Reported\nA,2024-01,104,Constant", 0),
    "retried payment": (
        "customer_id,paid_at,amount,interval,error\nA,2024-01-01,100,month,e4\nA,2024-01-03,100,month,",
        0,
    ),
    "overlapping upgrade": (f"{PERIOD}mrr,change_type\nA,2023-01-01,,70,new\n{OPEN}100,upgrade", 0),
    "total under any name": ("Customer,2024-01,2024-02\nA,10,1\nB,20,1\nC,30,1\nD,40,1\nGroup,100,4", 0),
    "total with no product": ("customer_id,month,product,mrr\nA,2024-01,X,100\nA,2024-01,,100", 0),
    "amounts erased at the end": (
        f"{PERIOD}mrr,status\n{OPEN}100,active\n" + "B,2023-01-01,2023-09-01,0,cancelled\n" * 3,
        0,
    ),
    "unknown headers": ("Kunde,Monat,Betrag\nA,2024-01,100", 0),
    "unknown headers of periods": (
        "Kunde,Von,Bis,Preis,Takt\nA,2024-01-01,,1200,yearly\nB,2023-01-01,2023-03-01,9,monthly",
        0,
    ),
    "price with no interval": (f"{PERIOD}price\n{OPEN}100", 0),
    "closed periods with an amount": (f"{PERIOD}amount\nA,2024-01-01,2025-01-01,1200", 0),
    "interval in the plan": (f"{PERIOD}plan,price\n{OPEN}Pro annual,600\nB,2024-01-01,,Basic,50", 0),
    "no end column": ("customer_id,start_date,mrr\nA,2024-01-01,100", 0),
    "unknown end column": (
        "customer_id,start_date,left,mrr,status\nA,2024-01-01,2024-05-01,100,cancelled",
        0,
    ),
    "bare counts": (f"{PERIOD}amount,billing_frequency\n{OPEN}300,3", 0),
    "term as the interval": (f"{PERIOD}price,term\n{OPEN}1200,Annual", 0),
    "term as the end": ("customer_id,start_date,term_months,mrr\nA,2024-01-01,12,100\nB,2023-01-01,12,7", 1),
    "annual plan with a monthly interval": (
        f"{PERIOD}plan,price,interval\n{OPEN}Pro_Annual,600,monthly\nB,2024-01-01,,Pro_Monthly,50,monthly",
        0,
    ),
    "annual price in every month": (
        "customer_id,month,amount,interval\nA,2023-12,1200,annual\nA,2024-01,1200,annual",
        0,
    ),
    "year and month": ("customer_id,year,month,mrr\nA,2024,1,100", 0),
    "add-on column": ("customer_id,month,mrr,addon_mrr\nA,2024-01,70,30", 0),
    "list MRR": ("customer_id,month,list_mrr,discount_mrr\nA,2024-01,120,20", 0),
    "load times": ("customer_id,month,mrr,loaded_at\nA,2024-01,90,2024-02-01\nA,2024-01,100,2024-02-04", 0),
    "log of new totals": (
        "customer_id,changed_at,old_mrr,new_mrr\nA,2023-01-05,0,70\nA,2023-06-05,70,100",
        0,
    ),
    "unsigned downsell": (f"{PERIOD}mrr,type\nA,2023-01-01,,130,New\nA,2023-06-01,,30,Downsell", 0),
    "ended with only an update time": (
        f"{PERIOD}mrr,status,updated_at\n{OPEN}60,active,2024-01-02\nB,2024-01-01,,40,churned,2024-03-02",
        0,
    ),
    "seats beside a price": (f"{PERIOD}price,seats,interval\n{OPEN}25,4,month", 0),
    "bare discount": (f"{PERIOD}price,interval,discount\n{OPEN}125,month,20", 0),
    "discount beside MRR": (f"{PERIOD}mrr,discount_percent\n{OPEN}125,20", 0),
    "MRR net of its discount": (f"{PERIOD}mrr,discount_percent\n{OPEN}100,20", 1),
    "unknown discount": (f"{PERIOD}price,interval,partner_rebate\n{OPEN}130,month,30", 0),
    "coupon": (f"{PERIOD}price,interval,coupon\n{OPEN}100,month,WELCOME", 0),
    "unknown event": (f"{PERIOD}mrr,date_of_termination\n{OPEN}100,\nB,2023-01-01,,7,2023-06-01", 0),
    "early cancellation": (
        f"{PERIOD}mrr,cancelled_on\nA,2024-01-01,2025-01-01,100,\nB,2023-06-01,2024-06-01,7,2023-09-01",
        0,
    ),
    "status under any header": (
        f"{INVOICE}amount,how\n{JANUARY}100,paid\nB,2024-01-01,2024-02-01,7,failed",
        0,
    ),
    "unknown status": (f"{PERIOD}mrr,status\n{OPEN}100,active\nB,2024-01-01,,7,On hold", 0),
    "unknown charge type": (f"{INVOICE}amount,charge_type\n{JANUARY}60,Recurring\n{JANUARY}40,Connector", 1),
    "blank price": (f"{PERIOD}amount,interval\n{OPEN}100,month\nB,2024-01-01,,,month", 0),
    "subscriptions as invoices": (f"{INVOICE}amount,interval\n{OPEN}1200,year", 0),
    "one subtotal": ("customer_id,month,mrr\nA,2024-01,70\nB,2024-01,30\nTotal - Direct,2024-01,70", 0),
    "ARR and MRR": ("ARR and MRR report\nCustomer,Jan-24,Feb-24\nA,1200,1200", 0),
    "converted cents": (
        "customer_id,subscription_month,month_billed_mrr\nA,2024-01,49.99\nB,2024-01,50.01",
        0,
    ),
    "snapshots": (
        "customer_id,date,mrr\nA,2024-01-15,80\nB,2024-01-15,30\nA,2024-01-31,70\nB,2024-01-31,30",
        0,
    ),
    "cycle of 30 days": ("customer_id,date,mrr\nA,2024-01-01,100\nA,2024-01-31,100\nA,2024-03-01,100", 0),
    "events as months": ("customer_id,date,event,mrr\nA,2023-01-05,new,130\nA,2024-01-05,downgrade,30", 0),
    "month pasted twice": (
        "id,customer_id,month,mrr\n"
        + "".join(
            f"{c}{n},{c},{m},25\n" for n, m in enumerate(("2023-12", "2024-01", "2024-01")) for c in "ABCD"
        ),
        0,
    ),
    "month exported again": (
        "customer_id,month,mrr\n"
        + "".join(
            f"{c},{m}\n" for m in ("2023-11,9", "2023-12,9", "2024-01,9", "2024-01,25") for c in "ABCD"
        ),
        0,
    ),
    "active past its end": (
        f"{PERIOD}mrr,status\nA,2022-01-01,2023-01-01,100,Active\nB,2023-06-01,2023-09-01,7,Churned",
        0,
    ),
    "amended term": (
        f"contract_id,{PERIOD}mrr\n1,A,2023-06-01,2024-06-01,70\n1,A,2023-09-01,2024-06-01,100",
        0,
    ),
    "unknown quantity": (f"{PERIOD}price_per_seat,interval,headcount\n{OPEN}25,month,4", 0),
    "unknown interval count": (f"{PERIOD}amount,interval,num_intervals\n{OPEN}300,month,3", 0),
    "column of credits": (f"{INVOICE}amount,credit_amount\n{JANUARY}120,20", 0),
    "rows of figures": ("Customer,Jan-24,Feb-24\nA,100,100\nNew MRR,100,0\nCustomer count,1,1", 0),
    "other measures": ("Customer,Metric,Jan-24,Feb-24\nA,MRR,100,100\nA,Seats,3,3", 0),
    "budget rows": ("customer_id,month,mrr,version\nA,2024-01,100,Actual\nA,2024-01,120,Budget", 0),
    "file pasted twice": (
        f"{INVOICE}amount\n" + "".join(f"{c},2024-01-01,2024-02-01,25\n" for c in "ABCDABCD"),
        0,
    ),
    "plan log": (
        "customer_id,plan,start_date,mrr,status\nA,Basic,2023-01-01,70,active\nA,Pro,2023-06-01,100,active",
        0,
    ),
    "unordered versions": (
        f"subscription_id,{PERIOD}mrr\n1,A,2023-01-01,,7\n1,A,2023-01-01,2023-05-01,7\n2,{OPEN}100",
        0,
    ),
}


def compute_january_mrr(inputs, text, **settings):
    """The sum of the lines in force. The models after revenue_lines do not depend on the headers."""
    return inputs.stage(text, ["revenue_lines"], **settings).fetch_scalar(
        """select round(sum(local_mrr), 2) from revenue_lines
        where code is null and first_month <= '2024-01-01' and coalesce(stop_month > '2024-01-01', true)"""
    )


@pytest.mark.parametrize("name", PLAIN_FILES)
def test_a_plain_file_needs_no_setting(inputs, name):
    assert compute_january_mrr(inputs, PLAIN_FILES[name], as_of="2024-01") == 100


@pytest.mark.parametrize("name", REFUSED_FILES)
def test_pasting_the_remedy_gives_the_right_mrr(inputs, name):
    text, remedy_index = REFUSED_FILES[name]
    settings = inputs.paste_remedy(text, remedy_index, as_of="2024-01")
    assert compute_january_mrr(inputs, text, **settings) == 100, inputs.error


@pytest.mark.parametrize(
    "text",
    [
        f"{PERIOD}fee,billing_period\n{OPEN}1200,annual",
        f"{PERIOD}fee,contract_type\n{OPEN}1200,annual",
        f"{PERIOD}annual_fee\n{OPEN}1200",
    ],
)
def test_an_annual_price_that_is_mapped_to_mrr_is_refused(inputs, text):
    header = text.split(",")[3].split()[0]
    assert compute_january_mrr(inputs, text, **inputs.paste_remedy(text, columns={"mrr": header})) == 100


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (f"{PERIOD}mrr,year_2_price\n{OPEN}100,120", {}),
        (f"{PERIOD}mrr,replaces_contract\n{OPEN}100,K1", {}),
        (f"{PERIOD}mrr,archived\n{OPEN}100,no\n{OPEN}7,yes", {}),
        (f"{PERIOD}price,is_annual\n{OPEN}1200,true", {"mrr": "price"}),
        ("customer_id,month,new_mrr,churned_mrr\nA,2024-01,100,7", {"mrr": "new_mrr"}),
        ("customer_id,date,mrr_change,direction\nA,2024-01-05,100,in\nA,2024-02-05,7,out", {}),
    ],
)
def test_a_last_column_that_no_mapping_can_apply_is_refused(inputs, text, columns):
    header = text.split()[0].split(",")[-1]
    assert f"column {header!r}" in inputs.get_error(text, columns=columns)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{INVOICE}amount\nA,2024-01-05,2024-01-05,9\nA,2024-01-05,2024-02-05,9", "one billing cycle late"),
        (
            "Customer,Amount Due,Date (UTC),Period Start (UTC),Period End (UTC)\nA,9,,2024-01-05,2024-02-05",
            "all columns",
        ),
        (
            "Customer,Subscription,Total,Minimum Line Item Period Start (UTC),Maximum Line Item Period "
            "End (UTC)\n"
            "A,s,9,2024-01-10,2024-02-10\nA,s,9,2024-01-10,2024-03-10",
            "overlapping periods",
        ),
    ],
)
def test_invoice_periods_that_cannot_give_mrr_are_refused(inputs, text, expected):
    assert expected in inputs.get_error(text)


def test_interval_words():
    expected = {
        "Two year": 24, "billed annually": 12, "Pro (3 months)": 3, "semi-annual": 6, "P1Y": 12,
        "bi-weekly": 24 / 52, "bi-monthly": None, "bi-annual": None, "twice yearly": None,
        "annual, paid monthly": None, "Basic": None,
    }  # fmt: skip
    assert {text: find_months(text) for text in expected} == expected
