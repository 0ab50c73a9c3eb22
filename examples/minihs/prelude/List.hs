-- Lists

head (x : _) = x
head [] = error "Prelude.head: empty list"
tail (_ : xs) = xs
tail [] = error "Prelude.tail: empty list"
last (x : xs) = if null xs then x else last xs
init (x : xs) = if null xs then [] else x : init xs
null [] = True
null _ = False
map f (x : xs) = f x : map f xs
map _ _ = []
filter keep (x : xs) = if keep x then x : filter keep xs else filter keep xs
filter _ _ = []
(x : xs) ++ ys = x : (xs ++ ys)
_ ++ ys = ys
foldr f z (x : xs) = f x (foldr f z xs)
foldr _ z _ = z
foldl f z (x : xs) = foldl f (f z x) xs
foldl _ z _ = z
foldl' f !z (x : xs) = case f z x of !next -> foldl' f next xs
foldl' _ z _ = z
foldl1 f (x : xs) = foldl f x xs
foldr1 f (x : xs) = if null xs then x else f x (foldr1 f xs)
scanl f z xs = z : if null xs then [] else scanl f (f z (head xs)) (tail xs)
concat xss = foldr (++) [] xss
concatMap f (x : xs) = f x ++ concatMap f xs
concatMap _ _ = []
reverse xs = foldl' (flip (:)) [] xs
iterate f x = x : iterate f (f x)
repeat x = let xs = x : xs in xs
cycle xs = let ys = xs ++ ys in ys
replicate n x = take n (repeat x)
takeWhile keep (x : xs) | keep x = x : takeWhile keep xs
takeWhile _ _ = []
dropWhile skip (x : xs) | skip x = dropWhile skip xs
dropWhile _ xs = xs
splitAt n xs = (take n xs, drop n xs)
span keep (x : xs) | keep x = let (front, back) = span keep xs in (x : front, back)
span _ xs = ([], xs)
break stop = span (not . stop)
partition keep xs = (filter keep xs, filter (not . keep) xs)
zipWith f (x : xs) (y : ys) = f x y : zipWith f xs ys
zipWith _ _ _ = []
zip xs = zipWith (,) xs
zip3 xs ys zs = zipWith ($) (zipWith (,,) xs ys) zs
unzip pairs = (map fst pairs, map snd pairs)
and bs = all id bs
or bs = any id bs
any test (x : xs) = test x || any test xs
any _ _ = False
all test = not . any (not . test)
elem x = any (== x)
notElem x = all (/= x)
lookup key ((k, v) : rest) = if key == k then Just v else lookup key rest
lookup _ _ = Nothing
sum xs = foldl' (+) 0 xs
product xs = foldl' (*) 1 xs
maximum (x : xs) = foldl' max x xs
minimum (x : xs) = foldl' min x xs
nub (x : xs) = x : nub (filter (/= x) xs)
nub _ = []
intercalate gap (x : xs) = x ++ concatMap (gap ++) xs
intercalate _ _ = []
mapMaybe f xs = [y | Just y <- map f xs]
catMaybes ms = mapMaybe id ms
zipWith3 f xs ys zs = zipWith ($) (zipWith f xs ys) zs
scanl1 f xs = if null xs then [] else scanl f (head xs) (tail xs)
tails xs = xs : if null xs then [] else tails (tail xs)
isPrefixOf (x : xs) ys = not (null ys) && x == head ys && isPrefixOf xs (tail ys)
isPrefixOf _ _ = True
group (x : xs) = let (same, others) = span (== x) xs in (x : same) : group others
group _ = []
sortOn f = sortBy (comparing f)
sort xs = sortBy compare xs

length :: [a] -> Int
length xs = foldl' (\n _ -> n + 1) 0 xs

take, drop :: Int -> [a] -> [a]
take n _ | n <= 0 = []
take n (x : xs) = x : take (n - 1) xs
take _ _ = []
drop n (_ : xs) | n > 0 = drop (n - 1) xs
drop _ xs = xs

xs !! n = if n < 0 then error "Prelude.!!: negative index" else head (drop n xs)

sortBy order xs = mergeAll (map (: []) xs)
  where
    mergeAll runs@(_ : _ : _) = mergeAll (pairs runs)
    mergeAll runs = concat runs
    pairs (a : b : rest) = merge a b : pairs rest
    pairs runs = runs
    merge as@(a : as') bs@(b : bs') = if order a b == GT then b : merge as bs' else a : merge as' bs
    merge as bs = as ++ bs
