import io

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from builders import grid, layer
from scipy import integrate, special, stats

from geobn import InputError, diagnose_parking
from geobn.demo.crashes import simulate_crashes, simulate_lots
from geobn.parking import findings, matching, model
from geobn.parking.options import ParkingOptions
from geobn.parking.records import read_crashes
from geobn.stats import RatePrior, fit_rate_prior

LOTS = simulate_lots(grid(8, 8, 300), 30)
CRASHES = simulate_crashes(LOTS, LOTS.index.to_numpy() < 3, 1200)


@pytest.fixture(scope="module")
def diagnosis():
    return diagnose_parking(CRASHES, LOTS)


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(model, "FOLDS", 2)


def read(frame=None, **options):
    return read_crashes(CRASHES if frame is None else frame, ParkingOptions(**options))


def few(**columns):
    return pd.DataFrame(columns).assign(location_type="Parking lot")


@pytest.mark.parametrize(
    ("damage", "options", "dollars"),
    [
        (["$1,250.50", "300", "-1", "Unknown"], {}, [1250.5, 300, np.nan, np.nan]),
        (["$500 OR LESS", "$501 - $1,500", "OVER $1,500"], {}, [250, 1000, 3000]),
        (["under 1k", "1k to 5k", "5,000+"], {"top_band_dollars": 20_000}, [500, 3000, 20_000]),
        (["Minor", "MINOR ", "disabling", "None"], {}, [500, 500, 7500, 0]),
        ([1, 2], {"damage_values": "1=100,2=900"}, [100, 900]),
    ],
)
def test_damage_in_any_wording(damage, options, dollars):
    assert read(few(damage=damage), **options).extras.dollars.tolist() == pytest.approx(
        dollars, nan_ok=True
    )


def test_damage_codes_are_not_taken_for_dollars():
    with pytest.raises(InputError, match="--damage-values"):
        read(few(damage=[1, 2, 3]))


@pytest.mark.parametrize(
    "when",
    [
        {"crash_date": ["2024-05-17 19:30", ""]},
        {"crash_date": ["17/05/2024", ""], "crash_time": ["7:30 PM", ""]},
        {"date": ["05/17/2024 12:00:00 AM", ""], "time": [1930, None]},
        {"date": ["2024-05-17", "never"], "crash_hour": [19, -1]},
    ],
)
def test_date_and_time_together_or_apart(when):
    frame = read(few(damage=[100, 200], **when)).frame
    assert frame.iloc[0][["time_of_day", "day_of_week"]].tolist() == ["18-24", "Fri"]
    assert frame.iloc[1][["time_of_day", "day_of_week"]].isna().all()


def test_injuries_in_any_wording():
    words = [
        "0",
        "2",
        "No indication of injury",
        "NONINCAPACITATING INJURY",
        "Non-incapacitating",
        "fatal",
        "none",
        "",
    ]
    injured = read(few(damage=[100] * 8, injuries=words)).extras.injured
    assert injured.tolist() == pytest.approx([0, 1, 0, 1, 1, 1, 0, np.nan], nan_ok=True)


def test_a_crash_with_a_row_for_each_driver_counts_once():
    second = CRASHES[::2].assign(damage="$500 or less", injuries=0, longitude=0, latitude=0)
    doubled, single = read(pd.concat([second, CRASHES]).sort_values("case_number")), read()
    assert (
        doubled.frame.astype("str").to_numpy().tolist()
        == single.frame.astype("str").to_numpy().tolist()
    )
    assert doubled.extras.injured.sum() == CRASHES.injuries.sum()
    assert doubled.points.notna().all()
    without_ids = CRASHES.drop(columns="case_number")
    assert len(read(pd.concat([without_ids, without_ids[:50]])).frame) == len(CRASHES)


def test_street_crashes_are_left_out_or_asked_about():
    mixed = CRASHES.assign(
        location_type=np.where(CRASHES.index < 200, "PARKING LOT", "Non-parking")
    )
    assert len(read(mixed).frame) == 200
    coded = CRASHES.drop(columns="location_type").assign(**{"Site code": CRASHES.index % 12})
    with pytest.raises(InputError, match=r"--where.*--all-rows"):
        read(coded)
    assert len(read(coded, all_rows=True).frame) == 1200
    assert (
        len(
            read(coded, where="\"Site code\" > 9 AND weather IN ('CLEAR', 'rain', 'unknown')").frame
        )
        == 200
    )
    for condition in ("nothing = 1", "1); DROP TABLE input; --", "__import__('os')"):
        with pytest.raises(InputError, match="--where"):
            read(coded, where=condition)


def test_the_papers_columns_are_recognised_and_can_be_corrected():
    names = (
        "DAYOWEEK FRST_EVNT_CAUS_CD FUNCLASS HWYLOCAL LANDUSE LGHTCOND MAXSPEEDLMT MEDWIDTH "
        "POINTIMP PROPERTY "
        "RDSURFCD RTESGNCD SAF_EQUIP_USED_NUM SHLDTYPE TIME TOT_OF_DR_NUM TOT_OF_PERS_NUM "
        "TOT_OF_VHCL_NUM "
        "TRAVDIR TYPEPARK TYPEROAD TYPESHLD URBSIZE VEHDMTYP VEHFLTCD VEHMOVE VEHSPEED VEHTYPE "
        "VEHUSE WEATCOND"
    )
    table = few(**{name: [100, 230] for name in names.split()})
    assert {column for _, _, column in read(table).taken} == {*names.split(), "location_type"}
    corrected = read(table.assign(LGT=["a", "b"]), columns="light=LGT,weather=none").frame
    assert corrected.light.tolist() == ["a", "b"]
    assert "weather" not in corrected


def test_ids_and_personal_columns_never_enter(diagnosis, tmp_path):
    path = diagnosis.to_file(tmp_path / "out.gpkg")
    assert b"CASE0" not in path.read_bytes() + path.with_suffix(".html").read_bytes()
    for column in ("case_number", "driver_name", "serial"):
        with pytest.raises(InputError, match=column):
            read(CRASHES.assign(driver_name="Ann", serial=CRASHES.index + 70_000), facts=column)


def test_matching_counts_every_crash(quick):
    lots = layer(shapely.box(0, 0, 50, 50), shapely.box(100, 0, 150, 50))
    spots = (
        layer(*map(shapely.Point, [(20, 20), (60, 20), (74, 20), (400, 0)])).to_crs(4326).geometry
    )
    crashes = few(damage=[100, 200, 300, 400, 500], lon=[*spots.x, 0], lat=[*spots.y, 0])
    result = diagnose_parking(crashes, lots)
    assert result.crashes.match.tolist() == [
        "matched",
        "matched",
        "ambiguous",
        "unmatched",
        "no_position",
    ]
    assert result.sites.crashes.tolist() == [3, 0]
    assert result.network is None
    assert "too few" in result.report()
    with pytest.raises(InputError, match="swapped"):
        diagnose_parking(crashes.rename(columns={"lon": "lat", "lat": "lon"}), lots)


def test_one_costly_crash_does_not_top_the_list(quick):
    lots = pd.concat([LOTS, layer(shapely.box(-900, 0, -850, 50), site_id="once", name="")])
    spot = lots.geometry.centroid.to_crs(4326).iloc[-1]
    crashes = CRASHES.assign(damage=np.random.default_rng(0).lognormal(7, 1, len(CRASHES)))
    crashes.loc[0, ["longitude", "latitude", "damage", "injuries"]] = [spot.x, spot.y, 5e6, 1]
    assert diagnose_parking(crashes, lots).sites.set_index("site_id")["rank"]["once"] > 25


def test_posterior_rates_match_integration_and_planted_priors_are_found():
    prior = RatePrior(0.3, 0.5, 0.8)

    def moment(power):
        density = stats.lognorm(0.8, scale=np.exp(0.3 + 0.5 * 2)).pdf
        return integrate.quad(lambda r: r**power * density(r) * stats.poisson.pmf(7, 2 * r), 0, 60)[
            0
        ]

    assert prior.posterior(np.array([7]), np.exp([2.0]), 2)[0] == pytest.approx(
        moment(1) / moment(0), rel=1e-4
    )
    random = np.random.default_rng(0)
    size = np.exp(random.uniform(0, 4, 3000))
    rates = random.lognormal(0.3 + 0.5 * np.log(size), 0.8)
    counts = random.poisson(2 * rates)
    fitted = fit_rate_prior(counts, size, 2)
    assert (fitted.level, fitted.elasticity, fitted.spread) == pytest.approx(
        (0.3, 0.5, 0.8), abs=0.07
    )
    _, low, high = fitted.posterior(counts, size, 2)
    assert ((low <= rates) & (rates <= high)).mean() == pytest.approx(0.9, abs=0.025)


def test_countermeasures_follow_evidence_and_the_users_library(diagnosis, quick):
    lighting = diagnosis.countermeasures.query("factor == 'Darkness'")
    assert set(lighting.site_id) == {"L1", "L2", "L3"}
    at_site = diagnosis.crashes.query("site_id == 'L1'")
    assert (
        f"{(at_site.light == 'Dark').sum()} of {len(at_site)} crashes"
        in lighting.set_index("site_id").evidence["L1"]
    )
    own = pd.DataFrame(
        {"factor": ["Unlit"], "variable": "light", "matches": "dark", "measure": "<b>Lamps</b>"}
    )
    result = diagnose_parking(CRASHES, LOTS, countermeasures=own)
    assert set(result.countermeasures.measure) == {"<b>Lamps</b>"}
    assert "<b>Lamps" not in result.report()


@pytest.mark.parametrize("city", ["helsinki", "baltimore", "monaco", "liechtenstein"])
def test_dark_lots_are_found_on_real_lots_and_shuffled_ones_are_not(city, shared):
    options = ParkingOptions(sites=shared / f"data/osm/{city}.osm.pbf")
    lots = matching.read_lots(options)[0]
    unlit = lots.index.isin(lots.spaces.nlargest(10).index[::2])
    records = read(simulate_crashes(lots, unlit, 30 * len(lots)))
    site, library = matching.assign(records.points, options).site, findings.read_library(options)
    found = findings.find(records.frame, records.stages, site, library)
    dark = set(found.site[found.factor == "Darkness"])
    # A dozen crashes are too few to stand out among hundreds of tests.
    telling = unlit & (np.bincount(site[site >= 0], minlength=len(lots)) >= 20)
    assert telling.sum() >= 4
    assert set(np.flatnonzero(telling)) <= dark <= set(np.flatnonzero(unlit))
    for seed in range(5):
        shuffled = findings.find(
            records.frame, records.stages, np.random.default_rng(seed).permutation(site), library
        )
        assert shuffled.site.nunique() <= 0.05 * len(lots)


def test_weather_and_land_use_join(quick):
    hours = pd.date_range("2029-01-01", "2031-01-01", freq="h")
    weather = pd.DataFrame({"time": hours, "temperature": hours.month})
    zones = LOTS.assign(zoning=np.where(LOTS.index < 15, "Retail", "Housing"))
    result = diagnose_parking(
        CRASHES, LOTS.assign(lit=LOTS.index >= 3), weather=weather, land_use=zones
    )
    crashes, lot = result.crashes, result.crashes.site_id.str[1:].astype(int)
    assert (crashes.temperature == CRASHES.crash_date.dt.round("h").dt.month).mean() > 0.999
    assert ((crashes.land_use == "Retail") == (lot <= 15)).all()
    assert ((crashes.lit == "True") == (lot > 3)).all()


def test_a_saved_model_serves_another_year_and_lots_without_history(diagnosis, tmp_path):
    path = diagnosis.to_file(tmp_path / "model.gpkg")
    again = diagnose_parking(CRASHES, LOTS, model=path)
    assert again.sites.expected_cost.tolist() == pytest.approx(
        diagnosis.sites.expected_cost.tolist()
    )
    later = diagnose_parking(
        simulate_crashes(LOTS, LOTS.index.to_numpy() < 3, 800, seed=9), LOTS, model=path
    )
    assert later.network.edges == diagnosis.network.edges
    assert later.summary["skill"]["damage"]["auc"] > 0.6
    new = diagnose_parking(
        sites=layer(shapely.box(0, 0, 30, 30), shapely.box(200, 0, 300, 100)), model=path
    )
    assert new.sites.site_id.tolist() == ["2", "1"]
    assert gpd.read_file(new.to_file(tmp_path / "new.gpkg"), layer="sites").crashes.sum() == 0


def test_conditions_come_before_the_crash_and_the_paper_preset_runs(diagnosis, quick):
    order = ["time_of_day", "day_of_week", "weather", "light", "crash_type", "damage"]
    assert ("time_of_day", "light") in diagnosis.network.edges
    assert all(order.index(a) < order.index(b) for a, b in diagnosis.network.edges)
    paper = diagnose_parking(CRASHES, LOTS, preset="paper")
    assert paper.network.names == ["crash_type", "damage"]
    assert paper.comparison.model.nunique() == 4
    assert "has no skill" in paper.report()


def test_a_messy_file_ranks_like_the_clean_table(diagnosis, tmp_path):
    messy = CRASHES.sample(frac=1, random_state=0).rename(columns=str.upper)
    messy.iloc[::7, messy.columns.get_loc("LIGHTING")] = messy.LIGHTING[::7].str.upper()
    text = io.StringIO()
    messy.to_csv(text, sep=";", decimal=",", index=False, date_format="%d.%m.%Y %H:%M")
    (tmp_path / "c.csv").write_text("Crash export\n\n" + text.getvalue(), "cp1252")
    pd.testing.assert_frame_equal(diagnose_parking(tmp_path / "c.csv", LOTS).sites, diagnosis.sites)


def test_chicago_whole_or_filtered(shared):
    parking, everything = (
        diagnose_parking(shared / "data/chicago" / name)
        for name in ("parking_crashes_2022.csv", "crashes_2022.csv.gz")
    )
    pd.testing.assert_frame_equal(parking.sites, everything.sites)
    assert parking.to_check.crashes.tolist() == [88]
    assert "report_type" not in set(parking.variables.column)
    assert "conditions alone, the model has no skill at predicting damage" in repr(parking)


def deviances(path):
    """Poisson deviance on July to December: of the estimates, and of raw counts at their best."""
    crashes = pd.read_csv(path)
    early = crashes.crash_date < "2022-07"
    sites, late = diagnose_parking(crashes[early]).sites, crashes[~early]
    points = gpd.GeoSeries.from_xy(late.longitude, late.latitude, crs=4326)
    seen = np.bincount(sites.sindex.query(points, "within")[1], minlength=len(sites))
    guesses = (
        sites.expected_crashes * 184 / 365.25,
        sites.crashes * seen.sum() / sites.crashes.sum(),
    )
    return [2 * special.kl_div(seen, guess).sum() for guess in guesses]


def test_half_a_year_predicts_the_next_better_than_raw_counts(shared, quick):
    ours, raw = deviances(shared / "data/chicago/parking_crashes_2022.csv")
    assert ours < raw
