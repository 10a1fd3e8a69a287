"""The columns that may enter the model. Any other, ids and names included, stays out."""

PLACE, CONDITION, FACT = "place", "condition", "fact of the crash"

#: By role: when it is known, and its usual names, the paper's first.
VARIABLES = {
    "day_of_week": (CONDITION, "dayoweek crash_day_of_week day_of_week weekday"),
    "light": (CONDITION, "lghtcond lighting_condition light_condition lighting light light_cond"),
    "weather": (CONDITION, "weatcond weather_condition weather weather_cond"),
    "surface": (
        CONDITION,
        "rdsurfcd roadway_surface_cond road_surface surface_condition road_condition",
    ),
    "temperature": (CONDITION, "temperature temp temp_c temp_f"),
    "precipitation": (CONDITION, "precipitation precip precip_mm rain_mm rainfall"),
    "visibility": (CONDITION, "visibility"),
    "speed_limit": (PLACE, "maxspeedlmt posted_speed_limit speed_limit posted_speed"),
    "road_class": (PLACE, "funclass functional_class"),
    "area_type": (PLACE, "hwylocal urban_rural area_type"),
    "land_use": (PLACE, "landuse land_use zoning"),
    "median_width": (PLACE, "medwidth median_width"),
    "route_signing": (PLACE, "rtesgncd route_signing"),
    "outer_shoulder": (PLACE, "shldtype shoulder_type"),
    "inner_shoulder": (PLACE, "typeshld inside_shoulder_type"),
    "parking_type": (PLACE, "typepark parking_type lot_type parking"),
    "road_type": (PLACE, "typeroad road_type"),
    "urban_size": (PLACE, "urbsize urban_size"),
    "lit": (PLACE, "lit lot_lighting"),
    "vehicle_type": (FACT, "vehtype vehicle_type body_type"),
    "vehicle_use": (FACT, "vehuse vehicle_use"),
    "vehicle_fault": (FACT, "vehfltcd vehicle_defect vehicle_fault"),
    "movement": (
        FACT,
        "vehmove vehicle_movement maneuver manoeuvre vehicle_maneuver pre_crash_action",
    ),
    "vehicle_speed": (FACT, "vehspeed vehicle_speed estimated_speed"),
    "travel_direction": (FACT, "travdir travel_direction direction_of_travel"),
    "cause": (FACT, "prim_contributory_cause contributing_factor primary_cause cause"),
    "point_of_impact": (FACT, "pointimp point_of_impact first_contact_point impact_point"),
    "vehicle_damage": (FACT, "vehdmtyp vehicle_damage_type"),
    "vehicles": (FACT, "tot_of_vhcl_num num_units vehicles number_of_vehicles vehicle_count"),
    "drivers": (FACT, "tot_of_dr_num drivers number_of_drivers"),
    "people": (FACT, "tot_of_pers_num people persons number_of_persons occupant_cnt"),
    "safety_equipment": (FACT, "saf_equip_used_num safety_equipment_used"),
}
#: Columns that are read for a purpose of their own.
OTHERS = {
    "damage": "property damage total_damage property_damage damage_amount estimated_damage "
    "damage_usd damage_cost damage_extent damage_severity",
    "crash_type": "frst_evnt_caus_cd first_crash_type collision_type manner_of_collision "
    "first_harmful_event crash_type accident_type",
    "crash_id": "crash_record_id crash_id collision_id accident_id case_number case_no case_id "
    "report_number report_no rd_no crash_number",
    "injuries": "injuries injuries_total total_injuries injured number_of_persons_injured injury "
    "most_severe_injury injury_severity",
    "date": "crash_datetime datetime date_time timestamp crash_date accident_date date",
    "time": "time crash_time accident_time time_of_day",
    "street": "street_name on_street_name on_street",
    "hour": "crash_hour hour",
    "location": "trafficway_type site_location location_type crash_location place_type "
    "road_type location",
}
SITE_IDS, CAPACITIES = "site_id lot_id id", "capacity spaces stalls"
#: The paper's Table 1: what earlier studies found to matter.
EXPERTS_CHOICE = {
    "time_of_day", "light", "weather", "urban_size", "movement", "vehicle_type", "vehicle_speed",
    "speed_limit", "outer_shoulder", "inner_shoulder",
}  # fmt: skip
PERSONAL = r"(?i)name|plate|licen[cs]e|\bvin\b|phone|e-?mail|address|birth|\bdob\b|\bssn\b"
