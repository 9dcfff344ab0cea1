"""One invented review in each publisher's layout."""

import json
from datetime import UTC, datetime

from tests.support.dumps import lines, yelp

MARCH_3 = datetime(2012, 3, 3, tzinfo=UTC)
SATURDAY = {"day_of_week": "Saturday", "month": "March"}
PAGE = "Hotel_Review-g1-d77-Reviews-Sailor_s_Inn-Honolulu_Oahu_Hawaii.html"
INN = {"item_id": "77", "name": "Sailor's Inn", "city": "Honolulu"}
IN_HAWAII = INN | {"state": "HI"}
REVIEW = {"user_id": "ann", "item_id": "77", "rating": 4, "title": "Good", "text": 'A "fine" one'}

DAT_2009 = f"""<Overall Rating>4
<Avg. Price>$302
<span class="curConversion">
(?83)
</span>
<URL>http://example.com/{PAGE.replace("Reviews", "r5")}

<Author>ann
<Content>Good       A &quot;fine&quot; one
<Date>Mar 3, 2012
<img src="new.gif" alt="New"/>
<No. Reader>-1
<Overall>4
<Value>-1

"""
DAT_2012 = """<Hotel Name>Sailor&#39;s Inn
<Hotel Address><address><span property="v:locality">Honolulu</span></address>
<URL>

<Review ID>UR1
<Author>ann
<Title>“Good”
<Content>A "fine" one

<Date>March 3, 2012
<Overall>4.0
"""
AMAZON_2013 = """product/productId: 77
product/price: 17.95
review/userId: ann
review/profileName: Ann
of Leeds
review/score: 4.0
review/time: 1330732800
review/summary: Good
review/text: A "fine" one

"""
AMAZON_TSV = (
    "customer_id\treview_id\tproduct_id\tproduct_parent\tproduct_title\tproduct_category"
    "\tstar_rating\treview_headline\treview_body\treview_date\n"
    'ann\tR1\t77\t9\t"Big lamp\tHome, Garden\t4\tGood\tA \\\\"fine\\\\" one\t2012-03-03\n'
)
WORDS = {"title": "Good", "text": 'A "fine" one'}

LAYOUTS = {
    "Amazon 2013 reviews": (AMAZON_2013, SATURDAY, {"item_id": "77", "price": 17.95}),
    "Amazon 2013 reviews, as a table": (
        "Id,ProductId,UserId,ProfileName,Score,Time,Summary,Text\n"
        '1,77,ann,Ann,4,1330732800,Good,"A ""fine"" one"\n',
        SATURDAY,
        None,
    ),
    "Amazon 2014/2018 reviews": (
        lines(
            {"reviewerID": "ann", "asin": "77", "overall": 4.0, "reviewTime": "03 3, 2012"}
            | {"summary": "Good", "reviewText": "A &#34;fine&#34; one"}
        ),
        SATURDAY,
        None,
    ),
    "Amazon 2023 reviews": (
        lines(
            {"user_id": "ann", "asin": "variant", "parent_asin": "77", "rating": 4.0}
            | {"timestamp": 1330732800000, **WORDS}
        ),
        SATURDAY,
        None,
    ),
    "Amazon TSV reviews": (
        AMAZON_TSV,
        SATURDAY,
        {"item_id": "77", "name": '"Big lamp', "categories": ["Home, Garden"]},
    ),
    "Yelp reviews": (
        lines(yelp(1, user_id="ann", business_id="77", date=1330732800000, **WORDS)),
        SATURDAY,
        None,
    ),
    "TripAdvisor 2009 .dat": (DAT_2009, {"month": "March"}, IN_HAWAII | {"price": 302}),
    "TripAdvisor 2012 .dat": (DAT_2012, {"month": "March"}, INN),
    "TripAdvisor hotel JSON": (
        json.dumps(
            {
                "Reviews": [
                    {"Ratings": {"Overall": "4.0"}, "Author": "ann", "Date": "March 3, 2012"}
                    | {"Title": "“Good”", "Content": 'A "fine" one', "ReviewID": "UR1"}
                ],
                "HotelInfo": {"HotelURL": PAGE, "HotelID": "77", "Price": "$117 - $189*"},
            }
        ),
        {"month": "March"},
        IN_HAWAII | {"price": 117},
    ),
    "TripAdvisor offering reviews": (
        lines(
            {"ratings": {"overall": 4.0}, "author": {"id": "ann"}, "offering_id": 77, "id": 1}
            | {"date": "March 3, 2012\nNEW", "date_stayed": "January 2012", **WORDS}
        ),
        {"month": "January"},
        None,
    ),
    "TripAdvisor scraper JSON": (
        json.dumps(
            [
                {"id": "1", "rating": 4, "user": {"userId": "ann"}, "tripType": "COUPLES", **WORDS}
                | {"publishedDate": "2012-03-02T20:00:00-04:00", "travelDate": "2012-02"}
                | {"placeInfo": {"id": 77, "name": INN["name"], "locationString": "Honolulu, HI"}}
            ],
            indent=2,
        ),
        {"companion": "couples", "month": "February"},
        IN_HAWAII,
    ),
    "TripAdvisor pages": (
        "url,reviewer_url,title,comment,star,trip_type,visit_date,date\n"
        f'{PAGE}?x=1,/Profile/ann,Good,A "fine" one,4,Traveled on business,1/2012,2012-03-03\n',
        {"companion": "business", "month": "January"},
        IN_HAWAII,
    ),
    "reviews table": (
        'User ID,Item ID,Stars,Headline,Review,Date\nann,77,4,Good,A "fine" one,3 March 2012\n',
        SATURDAY,
        None,
    ),
}
