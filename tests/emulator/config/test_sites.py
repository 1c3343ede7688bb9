import gzip

import numpy as np
import pytest
import tomli_w

from noma_emulator import load_scenario, run
from noma_host.errors import InputError


@pytest.fixture
def site(tmp_path):
    def site(text, name="site.csv", **keys):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_scenario(positions=tmp_path / name, **keys).groups[0].positions

    return site


@pytest.mark.parametrize(
    "text",
    [
        "node x y\n1 30 40\n2 -6 8\n",
        "Device distance survey\nlabel x (m) y (m)\n# checked\na 30 40\nb -6 8\n",
        "# x y\n3.0e+01 4.0e+01\n-6.0e+00 8.0e+00\n",
        "x [metres],y (km)\n30,0.04\n-6,0.008\n",
        "Date,2024-02-01\nzone,distance_ft\nnode,50\nnode,10\n",
        'x,y,note\n30,40,"two, long\nlines" \n-6,8,5" pipe\n',
        "name,distance\nmeter,50\nmeter,10\n",
        "device,x,y,rssi,lat\nmeter,30,40,n/a,\nmeter,-6,8,,\n",
        "time,device_id,distance\n1,b,10\n2,a,49\n3,a,\n4,a,50\n5,A,52\n",
    ],
)
def test_a_site_in_any_form_gives_the_same_distances(site, text):
    assert site(text, cell_radius=50).places.distances == pytest.approx([50, 10])


def test_a_compressed_site_is_read_or_named_as_such(site):
    packed = gzip.compress(b"distance\r\n0.5\r\n")
    assert site(packed, "site.csv.gz").places.distances == [0.5]
    for text, name, message in [
        (packed[:-9], "cut.csv.gz", "Compressed file ended"),
        (packed, "site.csv", "not compressed"),
        (b"PK", "site.xlsx", "compressed, or a workbook"),
    ]:
        with pytest.raises(InputError, match=message):
            site(text, name)


def test_places_count_from_the_station(site):
    assert site("x,y\n13,24", station=[10, 20], cell_radius=5).places.distances == [5]
    text = "Lat (°),Longitude\n60.001,179.999\n60,-179.999\n"
    distances, angles, _ = site(text, station=[60, 179.999], cell_radius=200).places
    # A degree is 40,030 km / 360 on the mean sphere; of longitude at 60 degrees, half of that.
    assert distances == pytest.approx([111.195, 111.195], abs=1e-3)
    assert angles == pytest.approx([np.pi / 2, 0], abs=1e-4)


def test_a_devices_rows_give_its_mean_power(site):
    log = "node,snr,rssi\na,0,-110\nb,3,-90\na,10,-100\na,,\n"
    mean = 10 * np.log10((1 + 10) / 2)
    assert site(log).gains_db[:, 0] == pytest.approx([mean, 3])
    assert site(log, noise_dbm=-120).gains_db[:, 0] == pytest.approx([mean + 10, 30])


def test_a_plain_list_of_places_keeps_to_the_path_loss_and_says_so(site, caplog):
    assert not site("name,distance,snr\na,1,20").gains_db.size
    assert "To use snr instead, name it gain_db" in caplog.text


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("lat,lon\n1,2", {}, r"station = \[latitude, longitude\]"),
        ("lat,lon\n10.001,20", {"station": [10, 20]}, "cell_radius, in m: the farthest is at 111"),
        ("lat,lon\n120,10", {"station": [10, 120]}, "row 2, column lat: '120' is no latitude"),
        ("lat,lon\n0,0", {"station": [10, 20]}, "no fix"),
        ("rx_metadata.0.location.latitude,rxInfo.0.longitude\n1,2", {}, "no header row"),
        ("distance\n1", {"station": [0, 0]}, "station needs a position file with x and y"),
        ("x,y\n1,0", {"station": 3}, r"must be \[x, y\]"),
        ("snr\n1", {"noise_dbm": -100}, "noise_dbm needs a position file with rssi"),
        ("rssi\n-80", {}, "Give the base station's noise"),
        ("rssi\n80", {"noise_dbm": -100}, "row 2.* no received power in dBm"),
        ("rssi\n-80", {"noise_dbm": 100}, "can ever be decoded.* Check noise_dbm"),
        ("gain_db\n-70\n-90", {}, "no device can ever be decoded.* look like dBm"),
        ("node,snr\na,1\na,2\nb,", {}, "row 4, column snr is empty"),
        ("node,gateway,snr\na,g,1\na,h,2", {}, "row 3.* second gateway"),
        ("time,node,distance\n1,a,1\n2,a,1\n3,a,0.5", {}, "row 4.* far from .* set devices = 3"),
        ('name,x,y\n"a,0.1,0.2\nb,0.3,0.2\n"c",0.5,0.5\n', {}, "row 2: a quote"),
        ('x,y,note\n0.1,0.2,"\n0.3,0.2,"\n', {}, "row 2: a quote"),
        ('distance\n1\n"1\n' + "1\n" * 70_000, {}, "row 3: a quote"),
        ("id x y\n1 0.1 0.2\n0.3 0.2\n", {}, "row 3 has fewer cells"),
        ("x,x,y\n1,1,1", {}, "two columns are named x"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_site_that_cannot_be_read_rightly_is_refused(site, text, keys, message):
    with pytest.raises(InputError, match=message):
        site(text, **keys)


def test_weak_gains_are_fine_where_the_power_makes_up_for_them(site):
    assert site("gain_db\n-70", powers=[1e8]).gains_db == [[-70]]


@pytest.mark.parametrize(
    ("text", "distances"),
    [  # What the first release made of each.
        ("time,device,distance,snr\n1,a,1,4\n2,a,1,4\n3,b,0.5,-2\n", [1, 1, 0.5]),
        ("x (m),y (km)\n0.3,0.4\n", [0.5]),
        ('name,distance\n"a,0.1\nb,0.3\n"c",0.5\nd,1\n', [0.5, 1]),
        ("gain_db,distance\n-70,0.5\n", [0.5]),
    ],
)
def test_a_site_saved_in_format_1_keeps_its_numbers(tmp_path, text, distances):
    (tmp_path / "site.csv").write_text(text)
    table = load_scenario(frames=2, devices=len(distances)).as_table() | {"positions": "site.csv"}
    for key in ("inner_radius", "outer_radius", "edge_snr_db", "path_loss_exponent"):
        del table[key]
    (tmp_path / "scenario.toml").write_text(tomli_w.dumps(table))
    (result := run(tmp_path / "scenario.toml")).save(tmp_path / "again")
    assert result.distances[0] == pytest.approx(distances)
    gains = [1e-7] if "gain_db" in text else np.array(distances, float) ** -3
    assert result.mean_gains[0] == pytest.approx(gains)
    assert run(tmp_path / "again" / "scenario.toml").summary() == result.summary()
