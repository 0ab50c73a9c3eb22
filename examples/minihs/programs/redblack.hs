-- Red-black trees: nested patterns, a class of one's own and derived instances.
import Data.List (foldl', nub, sort)
default (Int, Double)

data Colour = Red | Black deriving (Eq, Show)
data Tree a = Empty | Node Colour (Tree a) a (Tree a) deriving (Eq, Show)

class Collection f where
  empty :: f a
  add :: Ord a => a -> f a -> f a
  elements :: f a -> [a]
  addAll :: Ord a => [a] -> f a
  addAll = foldl' (flip add) empty

instance Collection [] where
  empty = []
  add x xs = sort (nub (x : xs))
  elements = id

instance Collection Tree where
  empty = Empty
  add x tree = let Node _ a y b = into tree in Node Black a y b
    where
      into Empty = Node Red Empty x Empty
      into node@(Node colour a y b)
        | x < y = balance colour (into a) y b
        | x > y = balance colour a y (into b)
        | otherwise = node
  elements Empty = []
  elements (Node _ a x b) = elements a ++ x : elements b

balance Black (Node Red (Node Red a x b) y c) z d = Node Red (Node Black a x b) y (Node Black c z d)
balance Black (Node Red a x (Node Red b y c)) z d = Node Red (Node Black a x b) y (Node Black c z d)
balance Black a x (Node Red (Node Red b y c) z d) = Node Red (Node Black a x b) y (Node Black c z d)
balance Black a x (Node Red b y (Node Red c z d)) = Node Red (Node Black a x b) y (Node Black c z d)
balance colour a x b = Node colour a x b

blackHeight :: Tree a -> Maybe Int
blackHeight Empty = Just 1
blackHeight (Node colour a _ b) = do
  left <- blackHeight a
  right <- blackHeight b
  if left /= right then Nothing else Just (left + fromEnum (colour == Black))

main = do
  count <- readLn
  let keys = take count (iterate (\n -> (n * 75 + 74) `mod` 65537) 1)
      tree = addAll keys
  print (blackHeight tree, sum (elements tree), elements tree == sort keys)
  print (addAll [3, -1, 2] :: Tree Int)
  print (elements (addAll (words "to be or not to be") :: Tree String), addAll "banana" :: String)
